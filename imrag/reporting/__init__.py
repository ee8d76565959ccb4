"""Shows evaluations to people, as tables and as a page."""
