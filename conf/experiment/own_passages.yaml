# @package _global_
# Your own questions, answers and gold passages; run=DIR is optional. Minutes to an hour.
defaults:
  - override /data: own
  - override /reward: retrieval

stages:
  before_training:
    enabled: true
  warmup:
    epochs: 2.0
    batch_size: 8
    learning_rate: 5.0e-4
  ppo:
    validate: true
  answerer:
    batch_size: 2

algorithm:
  steps: 30
  questions_per_step: 8
  min_reward_spread: 0.2
  learning_rate: 1.0e-4
  validate_every: 10
