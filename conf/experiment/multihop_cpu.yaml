# @package _global_
# One agent for HotpotQA, 2WikiMultihopQA and MuSiQue, trained on a laptop.
defaults:
  - override /data: multihop
  - override /questioner: planner
  - override /answerer: cascade
  - override /refiner: reading
  - override /agent: im_rag_notes
  - override /reward: notes

agent:
  candidates: 20
  keep: 3

reward:
  # A query may hold a note and then the whole question, which repeats its words.
  repetition:
    weight: 0.0

stages:
  warmup:
    questions: {hotpotqa: 420, 2wiki: 850, musique: 1350}
    wrong_share: 0.2
    one_hop_share: 0.12
    batch_size: 16
    learning_rate: 2.0e-3
  reader:
    _target_: imrag.experiments.stages.reader.TrainReader
    after: [warmup]
    enabled: true
    questions: {hotpotqa: 550, 2wiki: 600, musique: 500}
    wrong_share: 0.35
    epochs: 1.0
    learning_rate: 5.0e-4
    batch_size: 16
    micro_batch_size: null
    save_every: 50
  refiner:
    after: [warmup, reader]
    questions: {hotpotqa: 1800, 2wiki: 600, musique: 500}
    shortlists: 1400
    link_dropout: 0.2
    learning_rate: 5.0e-4
  answerer:
    # Tuning flan-t5-large wants a GPU.
    enabled: false
    after: [refiner]
    monologues: 900
    balance: true
    batch_size: 4
    micro_batch_size: 2
  # Last, so that it is paid by the Refiner and the reader that it is tested with.
  ppo:
    after: [warmup, reader, refiner, answerer]
    validate: false
    drafts: true
    screen: {hotpotqa: 60, 2wiki: 60, musique: 100}

algorithm:
  steps: 100
  questions_per_step: 4
  samples_per_question: 4
  temperature: 0.7
  discount: 0.9
  kl_coef: 0.02
  minibatches: 1
  learning_rate: 3.0e-4
