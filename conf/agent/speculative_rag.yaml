defaults:
  - /answerer@drafter: drafter
  - _self_

_target_: imrag.agents.speculative_rag.SpeculativeRAG
