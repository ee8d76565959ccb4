# @package _global_
# InFO-RAG: plain RAG's Answerer learns from the corpus alone. Meant for a GPU.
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
  warmup:
    enabled: false
  ppo:
    enabled: false
  refiner:
    enabled: false
  answerer:
    enabled: false
