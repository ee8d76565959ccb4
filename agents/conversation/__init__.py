"""Agents that search and answer within one conversation, in the protocols that released models speak."""
