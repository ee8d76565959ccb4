"""Tok-RAG (Xu et al., 2025) decodes with and without the passages, and chooses between them at each token."""

from functools import partial

from imrag.moved import forward

__getattr__ = partial(forward, __name__)
