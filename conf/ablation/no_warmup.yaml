# @package _global_
# PPO starts from the pretrained model.
stages:
  warmup:
    enabled: false
