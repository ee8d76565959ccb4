# @package _global_
# Your own questions, with answers alone. There is nothing to warm up on, so it goes on from run=DIR.
defaults:
  - override /data: own
  - override /reward: answer_probability

stages:
  before_training:
    enabled: true
  warmup:
    enabled: false
  ppo:
    use_refiner: false
  refiner:
    enabled: false
  answerer:
    batch_size: 2

algorithm:
  steps: 20
  questions_per_step: 8
  late_share: 0.25
  min_reward_spread: 0.2
  kl_coef: 0.02
  learning_rate: 5.0e-5
  validate_every: 10
