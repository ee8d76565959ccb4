# @package _global_
defaults:
  - override /answerer: smollm2

agent:
  _target_: imrag.agents.tok_rag.agent.TokRAG
