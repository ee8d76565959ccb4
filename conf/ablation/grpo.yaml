# @package _global_
# GRPO in place of PPO.
defaults:
  - override /algorithm: grpo

stages:
  ppo:
    enabled: true
