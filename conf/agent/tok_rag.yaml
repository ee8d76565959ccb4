# @package _global_
defaults:
  - override /answerer: smollm2

agent:
  _target_: imrag.agents.tok_rag.agent.TokRAG
  top_k: 3
  candidates: 10
  rule: similarity
  layer_threshold: 0.016
  normalise: sum
