# @package _global_
# The Reasoner's stages on a generated encyclopedia, with two LoRA adapters on one base.
defaults:
  - override /data: encyclopedia
  - override /questioner: flan_t5_small_lora
  - override /answerer: flan_t5_small_lora
  - override /reward: retrieval

stages:
  before_training:
    enabled: true
  warmup:
    # Brief, since this data is easy.
    epochs: 0.2
    batch_size: 4
    learning_rate: 2.0e-3
  after_warmup:
    enabled: true
  answerer:
    learning_rate: 1.0e-3

algorithm:
  steps: 30
  validate_every: 10
  learning_rate: 3.0e-4
