# @package _global_
# Your own questions and answers, by default from run=pretrained. Minutes to an hour.
defaults:
  - override /data: own
  - override /reward: answer_probability

stages:
  before_training:
    enabled: true
  warmup:
    enabled: false
  ppo:
    validate: true
  refiner:
    enabled: false
  answerer:
    batch_size: 2

algorithm:
  steps: 20
  questions_per_step: 8
  min_reward_spread: 0.2
  learning_rate: 5.0e-5
  validate_every: 10
