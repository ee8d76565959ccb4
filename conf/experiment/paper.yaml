# @package _global_
# Our approximation of the paper's set-up. It needs a large GPU, and has run only with tiny models swapped in.
defaults:
  - override /data: hotpotqa
  - override /corpus: fullwiki
  - override /questioner: vicuna_7b_lora
  - override /answerer: vicuna_7b_lora
  - override /retriever: e5_hnsw
  - override /refiner: rank_vicuna
  - override /reward: progress_tracker

data:
  train_limit: 10000

reward:
  # The paper pays by the Progress Tracker, without our shaping.
  gold_rank:
    weight: 0.0

stages:
  warmup:
    learning_rate: 1.0e-4
    batch_size: 4
  answerer:
    learning_rate: 1.0e-4
    batch_size: 4

algorithm:
  steps: 1000
  micro_batch_size: 2
  learning_rate: 1.0e-5
  validate_every: 100
