# @package _global_
# InFO-RAG: the Answerer learns from the corpus alone. The questions only measure plain RAG, before and after.
defaults:
  - override /data: hotpotqa_small
  - override /agent: rag
  - override /reward: none

stages:
  before_training:
    enabled: true
  info_rag:
    _target_: imrag.experiments.stages.info_rag.InFORAG
    after: [before_training]
    enabled: true
    # The paper's 5,000 steps, at its learning rate.
    examples: 20000
    epochs: 1.0
    learning_rate: 1.0e-5
    batch_size: 4
    micro_batch_size: null
    save_every: 200
  warmup:
    enabled: false
  ppo:
    enabled: false
  refiner:
    enabled: false
  answerer:
    enabled: false
