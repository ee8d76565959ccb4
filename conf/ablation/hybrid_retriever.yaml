# @package _global_
# Sparse and dense search, fused, in place of the recipe's Retriever.
defaults:
  - override /retriever: hybrid
