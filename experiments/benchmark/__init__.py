"""Speed and memory beside the alternatives: python -m imrag.experiments.benchmark --help"""
