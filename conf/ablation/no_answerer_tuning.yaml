# @package _global_
# The Answerer stays as it was pretrained.
stages:
  answerer:
    enabled: false
