# @package _global_
# A small agent on a generated encyclopedia, where PPO must undo the warm-up's wording. Ten minutes.
defaults:
  - override /data: demo
  - override /answerer: notes
  - override /reward: retrieval
  - override /algorithm: demo

answerer:
  model: google/flan-t5-small

stages:
  warmup:
    epochs: 0.6
    batch_size: 6
    learning_rate: 1.0e-3
    wrong_share: 0.25
    one_hop_share: 0.0
    save_every: 200
  after_warmup:
    enabled: true
  ppo:
    validate: true
  answerer:
    monologues: 96
    batch_size: 4
    learning_rate: 1.0e-3

algorithm:
  steps: 10
  questions_per_step: 8
  temperature: 1.0
  kl_coef: 0.01
  learning_rate: 1.0e-4
  validate_every: 5
