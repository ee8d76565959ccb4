# @package _global_
# A short run in the paper's shape, two LoRA adapters on one base, at a size that two cores train in minutes.
defaults:
  - override /data: hotpotqa_small
  - override /questioner: flan_t5_small_lora
  - override /answerer: flan_t5_small_lora
  - override /reward: retrieval

data:
  limit: 300
  train_limit: 512
  validation: 48

stages:
  before_training:
    enabled: true
  warmup:
    late_share: 0.2
    learning_rate: 2.0e-3
    batch_size: 4
  after_warmup:
    enabled: true
  answerer:
    monologues: 96
    batch_size: 4

algorithm:
  steps: 28
  samples_per_question: 8
  late_share: 0.0625
  min_reward_spread: 0.2
  learning_rate: 7.0e-4
  validate_every: 28
