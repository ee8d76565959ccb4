# @package _global_
# PPO is paid for the answer alone.
defaults:
  - override /reward: outcome

stages:
  ppo:
    enabled: true

algorithm:
  # A discount on a reward that comes last would pay for stopping early.
  discount: 1.0
