# @package _global_
# The Questioner stays as the warm-up left it.
stages:
  ppo:
    enabled: false
