# What `ask` and `serve` share: an agent that needs no training, unless run=DIR selects a saved one.
defaults:
  - common
  - _self_
  - data: hotpotqa
  - corpus: pooled
  - questioner: substitution
  - answerer: untuned_notes
  - agent: im_rag
  - retriever: bm25
  - refiner: cross_encoder
  - reward: none
  - algorithm: ppo
  - check: calibrated
  - saved: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

index: null
run: null
checkpoint: null
trust_run: false
