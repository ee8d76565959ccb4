# @package _global_
# Our approximation of the paper's set-up. It needs a large GPU, and has run only with tiny models swapped in.
defaults:
  - override /data: hotpotqa
  - override /corpus: fullwiki
  - override /questioner: vicuna_7b_lora
  - override /answerer: vicuna_7b_lora
  - override /retriever: dense
  - override /refiner: listwise
  - override /reward: progress_tracker

data:
  train_limit: 10000

retriever:
  model: intfloat/e5-base-v2
  query_prefix: "query: "
  passage_prefix: "passage: "
  max_tokens: 256
  batch_size: 256
  structure: hnsw
  effort: 128

refiner:
  model: castorini/rank_vicuna_7b_v1
  window: 10
  max_prompt_tokens: 2048
  max_new_tokens: 64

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
