defaults:
  - ppo
  - _self_

_target_: imrag.training.awr.AWR
beta: 0.5
max_weight: 20.0
rejection_sampling: false
