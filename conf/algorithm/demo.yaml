defaults:
  - ppo
  - _self_

minibatches: 2
