# @package _global_
# The headline agent, for HotpotQA, 2WikiMultihopQA and MuSiQue. Two hours on one core.
defaults:
  - override /data: multihop
  - override /questioner: planner
  - override /answerer: cascade
  - override /refiner: reading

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
  reader:
    _target_: imrag.experiments.stages.reader.TrainReader
    after: [warmup]
    enabled: true
    questions: {hotpotqa: 550, 2wiki: 600, musique: 500}
  refiner:
    after: [warmup, reader]
    questions: {hotpotqa: 1800, 2wiki: 600, musique: 500}
    shortlists: 1400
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
    screen: {hotpotqa: 60, 2wiki: 60, musique: 100}
