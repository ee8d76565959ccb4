"""Each reward is one file."""
