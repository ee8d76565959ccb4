# MuSiQue, from files that you supply. The layout and the scoring rules are told from a file's content.
defaults:
  - hotpotqa
  - _self_

train: null
eval: null
hub: null
