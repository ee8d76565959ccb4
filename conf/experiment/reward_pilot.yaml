# @package _global_
# A pilot for comparing rewards: 1,024 episodes from hotpotqa_cpu's warm-up, with a small, untuned Answerer.
defaults:
  - override /data: hotpotqa_small
  - override /questioner: flan_t5_small
  - override /answerer: flan_t5_small
  - override /reward: progress_only

data:
  limit: 500

stages:
  warmup:
    use_refiner: false
    late_share: 0.25
  ppo:
    # Validation could keep the warm-up, which would hide what a reward does.
    validate: false
  answerer:
    enabled: false

algorithm:
  steps: 16
  questions_per_step: 8
  samples_per_question: 8
  # So that when a reward is paid does not change what an episode is worth.
  discount: 1.0
  kl_coef: 0.02
  learning_rate: 1.5e-4
