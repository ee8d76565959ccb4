"""Scoring monologues."""
