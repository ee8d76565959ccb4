"""Turns bytes into rows and text. It knows nothing of questions."""
