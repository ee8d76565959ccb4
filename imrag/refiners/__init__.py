"""Refiners: from candidates to what the Reasoner is shown."""
