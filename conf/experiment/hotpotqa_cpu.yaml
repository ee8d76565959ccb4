# @package _global_
# About an hour on two cores. The Questioner trains without the Refiner, which would triple the time.
defaults:
  - override /data: hotpotqa_small
  - override /questioner: flan_t5_small
  - override /answerer: flan_t5_base_lora
  - override /refiner: trained
  - override /reward: retrieval

stages:
  warmup:
    use_refiner: false
    late_share: 0.25
  ppo:
    use_refiner: false
  refiner:
    shortlists: 1000
  answerer:
    use_refiner: false
    monologues: 256
    # Four long prompts at once take flan-t5-base past 8 GB.
    batch_size: 2

algorithm:
  steps: 60
  samples_per_question: 8
  late_share: 0.1875
  # Under the cost of a round, or a needless search would tie with stopping and never be unlearned.
  min_reward_spread: 0.2
  kl_coef: 0.02
  learning_rate: 1.5e-4
  validate_every: 30
