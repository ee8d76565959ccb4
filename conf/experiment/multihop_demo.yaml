# @package _global_
# A monologue with notes on a generated encyclopedia. The warm-up teaches wording that finds the wrong pages.
defaults:
  - override /data: encyclopedia_multihop
  - override /questioner: notes
  - override /answerer: notes
  - override /agent: im_rag_notes
  - override /reward: notes

data:
  train_size: 300
  validation: 24

answerer:
  model: google/flan-t5-small

reward:
  # The Answerer is trained after PPO.
  answer:
    weight: 0.0

stages:
  warmup:
    epochs: 0.6
    batch_size: 6
    learning_rate: 1.0e-3
    save_every: 200
  after_warmup:
    enabled: true
  answerer:
    monologues: 96
    batch_size: 4
    learning_rate: 1.0e-3

algorithm:
  steps: 10
  questions_per_step: 8
  samples_per_question: 4
  discount: 0.9
  validate_every: 5
