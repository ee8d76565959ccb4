# @package _global_
# Sparse search in place of the recipe's Retriever.
defaults:
  - override /retriever: bm25
