# @package _global_
# The same rewards, all paid for the last action.
stages:
  ppo:
    enabled: true
    pay_at_end: true

algorithm:
  # A discount on a reward that comes last would pay for stopping early.
  discount: 1.0
