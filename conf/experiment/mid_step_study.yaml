# @package _global_
# Compares rewards on three- and four-hop questions. It goes on from multihop_cpu: add run=DIR checkpoint=refiner.
defaults:
  - multihop_cpu
  - _self_

data:
  types: [3hop, 4hop]

# It is not tuned, and costs a third as much as the recipe's.
answerer:
  model: google/flan-t5-base

stages:
  warmup:
    enabled: false
  refiner:
    enabled: false
  answerer:
    enabled: false

algorithm:
  steps: 10
  questions_per_step: 8
