# @package _global_
# A short run in the paper's shape, two LoRA adapters on one base, at a size that two cores train in minutes.
defaults:
  - override /data: hotpotqa_small
  - override /questioner: flan_t5_small_lora
  - override /answerer: flan_t5_small_lora
  - override /reward: retrieval

data:
  limit: 300
  train_limit: 640
  validation: 64

stages:
  warmup:
    late_share: 0.2
    learning_rate: 2.0e-3
    batch_size: 4
  answerer:
    monologues: 128
    batch_size: 4

algorithm:
  steps: 12
  samples_per_question: 8
  late_share: 0.125
  temperature: 0.8
  learning_rate: 3.0e-4
