"""Faster paths for T5 and BERT models on a CPU."""
