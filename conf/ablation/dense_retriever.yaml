# @package _global_
# Dense search in place of the recipe's Retriever.
defaults:
  - override /retriever: dense
