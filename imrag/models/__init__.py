"""Loads and runs language models and encoders, here or on a server."""
