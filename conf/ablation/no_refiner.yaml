# @package _global_
# The Retriever's best passage is kept.
defaults:
  - override /refiner: none
