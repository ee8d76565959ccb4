"""Stores a corpus's passages on disk, with what each Retriever builds on them."""
