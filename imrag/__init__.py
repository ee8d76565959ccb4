"""Train and benchmark agents that answer multi-hop questions by searching in several rounds."""

__version__ = "0.1.0"
