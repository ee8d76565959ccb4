# @package _global_
# Replaces each step of Tok-RAG's rule in turn. Like the study, it runs under `imrag train` but trains nothing.
defaults:
  - override /data: hotpotqa_small
  - override /agent: tok_rag
  - override /reward: none

data:
  limit: 200

answerer:
  max_new_tokens: 48

stages:
  answerer:
    enabled: false
  study:
    _target_: imrag.agents.tok_rag.steps.Steps
    negatives: [0.0, 1.0]
    split: eval
    chunk_size: 8
  eval:
    enabled: false
