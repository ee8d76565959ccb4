"""Refiners turn candidates into what the Reasoner is shown."""
