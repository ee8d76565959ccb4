# @package _global_
# A monologue with notes, for one agent on several data sets: 'data.train=[hotpotqa.json,2wiki.json,musique.jsonl]'.
defaults:
  - override /data: hotpotqa_small
  - override /questioner: notes
  - override /answerer: notes
  - override /refiner: sub_question
  - override /agent: im_rag_notes
  - override /reward: notes

data:
  validation: 300

answerer:
  model: google/flan-t5-large
  template: article
  order_dates: true
  batch_size: 32

stages:
  warmup:
    use_refiner: false
    wrong_share: 0.25
    batch_size: 16
    learning_rate: 7.0e-4
  refiner:
    after: [warmup]
    monologues: 1500
    rounds: 4
    shortlists: 1500
    link_dropout: 0.5
  answerer:
    # Untuned, flan-t5-large reads better than a tuned flan-t5-base, and tuning it wants a GPU.
    enabled: false
    after: [refiner]
    monologues: 900
    balance: true
    batch_size: 4
    micro_batch_size: 2
  # Last, so that it is paid by the Refiner and the Answerer that it is tested with.
  ppo:
    after: [warmup, refiner, answerer]
    # Each validation would cost as much as five steps.
    validate: false

algorithm:
  steps: 16
  questions_per_step: 16
  samples_per_question: 6
  temperature: 0.7
  discount: 0.9
  kl_coef: 0.02
  learning_rate: 2.0e-4
