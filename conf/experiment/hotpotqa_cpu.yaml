# @package _global_
# About an hour on two cores. The Questioner trains without the Refiner, which would triple the time.
defaults:
  - override /data: hotpotqa_small
  - override /questioner: flan_t5_small
  - override /answerer: flan_t5_base_lora
  - override /refiner: cross_encoder
  - override /reward: retrieval

data:
  limit: 500

stages:
  warmup:
    use_refiner: false
    late_share: 0.35
  ppo:
    use_refiner: false
  answerer:
    use_refiner: false
    monologues: 400
    batch_size: 4

algorithm:
  steps: 80
