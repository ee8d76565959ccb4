# @package _global_
# Self-RAG on flan-t5-small, trained in about 45 minutes on two cores.
defaults:
  - override /data: hotpotqa_small
  - override /agent: self_rag
  - override /reward: none

data:
  limit: 200

stages:
  # For the baselines: agent=rag or agent=closed_book, with answerer=flan_t5_small.
  answerer:
    learning_rate: 5.0e-4
