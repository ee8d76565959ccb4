# @package _global_
# PPO is paid for the rise in the Answerer's probability of the gold answer.
defaults:
  - override /reward: answer_probability

stages:
  ppo:
    enabled: true
