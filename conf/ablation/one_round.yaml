# @package _global_
# The question is the only query, so there is no Questioner to train.
stages:
  warmup:
    enabled: false
  ppo:
    enabled: false

agent:
  max_rounds: 1
