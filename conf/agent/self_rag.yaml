# @package _global_
defaults:
  - override /answerer: self_rag

agent:
  _target_: imrag.agents.self_rag.agent.SelfRAG
