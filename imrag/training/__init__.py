"""Trains the roles from monologues, by supervised fine-tuning and by reinforcement learning."""
