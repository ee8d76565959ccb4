"""The Reasoner's two roles live here, with their prompts, parsers, citations and answer check."""
