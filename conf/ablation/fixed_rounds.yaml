# @package _global_
# Every monologue runs to the cap.
agent:
  learned_stopping: false
