# @package _global_
# Your own index=DIR with no labels: a model writes the questions. Fifteen minutes.
defaults:
  - /check@stages.conclusion.check: calibrated
  - override /data: written

reward:
  repetition:
    weight: 0.0

stages:
  before_training:
    enabled: true
  warmup:
    batch_size: 8
    epochs: 3
    learning_rate: 7.0e-4
    one_hop_share: 0.0
  refiner:
    after: [warmup]
    learning_rate: 1.0e-4
  answerer:
    enabled: false
    after: [refiner]
  ppo:
    after: [warmup, refiner, answerer]
  conclusion:
    _target_: imrag.experiments.stages.conclude.Conclude
    after: [eval]

algorithm:
  steps: 12
  learning_rate: 1.0e-4
