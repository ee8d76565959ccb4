# HotpotQA, 2WikiMultihopQA and MuSiQue together.
defaults:
  - hotpotqa_small
  - _self_

train:
  - train
  - hf://framolfese/2WikiMultihopQA:train
  - hf://dgslibisey/MuSiQue:train
# Of each. Their paragraphs are the corpus, so more would slow every search.
sample: 2500
validation: 250
