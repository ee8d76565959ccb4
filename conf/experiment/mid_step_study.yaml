# @package _global_
# Compares rewards on the generated encyclopedia's three- and four-hop questions, with reward=notes and a discount of 0.9.
defaults:
  - multihop_demo
  - _self_

data:
  train_size: 450
  eval_size: 180
  types: [3hop, 4hop]

reward:
  answer:
    weight: 1.0

stages:
  warmup:
    epochs: 0.5
  after_warmup:
    enabled: false
  # Before PPO, so that a right answer can be paid for.
  answerer:
    after: [warmup]
  ppo:
    after: [warmup, answerer]
    validate: false
