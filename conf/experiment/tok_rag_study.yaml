# @package _global_
# The Tok-RAG paper's two measurements. It runs under `imrag train`, as a stage, but trains nothing.
defaults:
  - override /data: hotpotqa_small
  - override /agent: tok_rag
  - override /reward: none

data:
  limit: 200

stages:
  answerer:
    enabled: false
  study:
    _target_: imrag.agents.tok_rag.study.Study
    negatives: [0.0, 0.5, 1.0]
    rules: [similarity, confidence]
    split: eval
    chunk_size: 32
  eval:
    enabled: false
