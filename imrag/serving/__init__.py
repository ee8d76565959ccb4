"""Serves retrieval and answers over HTTP."""
