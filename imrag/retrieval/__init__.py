"""Retrievers: from a query to ranked candidates."""
