# Your own questions. Without `eval`, a share of `train` is held out for it.
defaults:
  - hotpotqa
  - _self_

train: null
eval: null
hub: null
eval_share: 0.2
