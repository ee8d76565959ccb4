# What `ask` and `serve` share: run=pretrained is implied, and run=null gives these untrained parts.
defaults:
  - common
  - _self_
  - data: hotpotqa
  - corpus: pooled
  - questioner: question_and_passage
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
