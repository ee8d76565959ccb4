"""The `imrag` command and the runner of recipes."""
