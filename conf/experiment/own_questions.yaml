# @package _global_
# Your own questions, with no answers and no gold passages. A judge pays for the searches of the agent in run=DIR.
defaults:
  - own_answers
  - override /reward: judge
  - _self_

stages:
  before_training:
    enabled: false
  answerer:
    enabled: false
