# @package _global_
# Self-RAG on flan-t5-small for questions that need several passages at once. The labels take the critic's place.
defaults:
  - override /data: hotpotqa_small
  - override /agent: self_rag
  - override /reward: none

data:
  limit: 200

agent:
  top_k: 10
  relevance_weight: 2.0

answerer:
  prompt: answerer

stages:
  critic:
    enabled: false
  critic_test:
    enabled: false
  annotation:
    _target_: imrag.agents.self_rag.stages.AnnotateFromLabels
    questions: null
    passages: 10
    negatives: 2
  generator:
    from_critic: false
    batch_size: 16
    save_every: 200
