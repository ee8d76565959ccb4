# @package _global_
# HippoRAG's 1,000 MuSiQue questions and their passages.
defaults:
  - override /data: hotpotqa
  - override /corpus: file

index: null

data:
  train: null
  eval: hf://osunlp/HippoRAG_2:musique.json

corpus:
  path: hf://osunlp/HippoRAG_2:musique_corpus.json
