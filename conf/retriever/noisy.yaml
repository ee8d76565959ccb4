# Built from the labels: the gold passages, with a share of them swapped for wrong ones.
defaults:
  - bm25@base
  - _self_

_target_: imrag.agents.noisy_retriever.NoisyRetriever
