"""Each method is one file, or one folder if it has parts of its own."""
