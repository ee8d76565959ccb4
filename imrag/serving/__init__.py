"""Retrieval and answers over HTTP."""
