defaults:
  - encyclopedia_multihop
  - _self_

train_size: 300
validation: 24
