"""Composes a config, builds its parts, and orders, runs and resumes its stages, alone or in a sweep."""
