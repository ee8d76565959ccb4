"""Indexes on disk: the passages, and what each Retriever builds on them."""
