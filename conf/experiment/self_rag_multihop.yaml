# @package _global_
# Self-RAG that reads several passages at once, taught by the labels. An hour.
defaults:
  - override /data: hotpotqa_small
  - override /agent: self_rag
  - override /reward: none

data:
  limit: 200

agent:
  top_k: 7
  runners_up: 1
  beam: 1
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
    # About an hour on one core; null takes all.
    questions: 320
    passages: 10
    negatives: 2
  generator:
    from_critic: false
    learning_rate: 3.0e-4
