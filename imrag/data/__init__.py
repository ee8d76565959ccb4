"""Turns rows into questions, labels and passages, and documents into passages."""
