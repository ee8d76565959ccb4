"""The Reasoner's two roles, with their prompts and parsers."""
