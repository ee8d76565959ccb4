# @package _global_
# Self-RAG by its paper's three steps, on flan-t5-small. 40 minutes.
defaults:
  - override /data: hotpotqa_small
  - override /agent: self_rag
  - override /reward: none

data:
  limit: 200

stages:
  # For agent=rag and agent=closed_book, with answerer=flan_t5_small. RAG then trains about as long as the generator.
  answerer:
    epochs: 1.1
    learning_rate: 5.0e-4
