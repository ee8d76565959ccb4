defaults:
  - smollm2
  - _self_

_target_: imrag.agents.tok_rag.agent.TokAnswerer
rule: similarity
layer_threshold: 0.016
normalise: sum
