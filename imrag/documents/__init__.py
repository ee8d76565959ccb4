"""A folder of text, Markdown, HTML and PDF files, as passages."""
