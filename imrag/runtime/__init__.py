"""Supports a long job with atomic files, run folders, interrupts, progress, ranks and extras."""
