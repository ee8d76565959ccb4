# HotpotQA, 2WikiMultihopQA and MuSiQue together.
defaults:
  - hotpotqa_small
  - _self_

validation: 300
derivations: null
