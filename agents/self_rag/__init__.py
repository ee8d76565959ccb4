"""Self-RAG (Asai et al., 2024): a generator that decides when to retrieve, and judges what it writes."""
