"""Tok-RAG (Xu et al., 2025) decodes with and without the passages, and chooses between them at each token."""
