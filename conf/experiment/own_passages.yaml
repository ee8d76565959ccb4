# @package _global_
# Your own questions, with answers and gold passages. run=DIR is optional, and brings its own models.
defaults:
  - override /data: own
  - override /questioner: flan_t5_small
  - override /reward: retrieval

stages:
  before_training:
    enabled: true
  warmup:
    use_refiner: false
    epochs: 2.0
  ppo:
    use_refiner: false
  answerer:
    batch_size: 2

algorithm:
  steps: 30
  samples_per_question: 8
  late_share: 0.25
  min_reward_spread: 0.2
  kl_coef: 0.02
  validate_every: 10
