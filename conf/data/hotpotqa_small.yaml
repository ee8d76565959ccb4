defaults:
  - hotpotqa
  - _self_

train: train[:2250]
eval: validation[:1381]
