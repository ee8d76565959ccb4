"""The `imrag` command and its runner live here. No other package knows Hydra."""
