"""Scores monologues, and writes and reads an evaluation's files."""
