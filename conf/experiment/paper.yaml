# @package _global_
# Our approximation of the paper: Vicuna 7B on full Wikipedia. About 40 hours of a large GPU; untested.
defaults:
  - override /corpus: fullwiki
  - override /retriever: e5_hnsw
  - override /refiner: rank_vicuna
  - override /reward: paper

data:
  train_limit: 10000

agent:
  max_rounds: 3

questioner:
  model: lmsys/vicuna-7b-v1.5
  lora_rank: 16
  max_prompt_tokens: 1024
  passage_words: 300
  batch_size: 16

answerer:
  model: lmsys/vicuna-7b-v1.5
  max_prompt_tokens: 1024

stages:
  warmup:
    learning_rate: 1.0e-4
    batch_size: 4
  ppo:
    validate: true
  answerer:
    learning_rate: 1.0e-4
    batch_size: 4

algorithm:
  steps: 1000
  questions_per_step: 16
  micro_batch_size: 2
  learning_rate: 1.0e-5
  validate_every: 100
