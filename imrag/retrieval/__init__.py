"""Retrievers turn a query into ranked candidates."""
