# @package _global_
# A lower cap on rounds.
agent:
  max_rounds: 2
