# @package _global_
# HippoRAG's 1,000 2WikiMultihopQA questions and their passages.
defaults:
  - override /data: hotpotqa
  - override /corpus: file

index: null

data:
  train: null
  eval: hf://osunlp/HippoRAG_2:2wikimultihopqa.json

corpus:
  path: hf://osunlp/HippoRAG_2:2wikimultihopqa_corpus.json
