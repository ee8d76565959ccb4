# @package _global_
defaults:
  - override /answerer: self_rag

agent:
  _target_: imrag.agents.self_rag.agent.SelfRAG
  threshold: 0.2
  continue_threshold: 0.8
  top_k: 5
  candidates: 10
  runners_up: 0
  beam: 2
  max_segments: 3
  relevance_weight: 1.0
  support_weight: 1.0
  utility_weight: 0.5
  require_support: false
  answer: last_segment
