defaults:
  - dense
  - _self_

_target_: imrag.retrieval.summary.SummaryIndex
writer:
  _target_: imrag.retrieval.writer.CachedWriter
  model: google/flan-t5-base
  max_prompt_tokens: 512
  max_new_tokens: 48
  batch_size: 16
