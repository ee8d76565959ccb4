# @package _global_
# A higher cap on rounds.
agent:
  max_rounds: 4
