# @package _global_
# PPO is paid for gold coverage, less redundancy.
defaults:
  - override /reward: coverage

stages:
  ppo:
    enabled: true
