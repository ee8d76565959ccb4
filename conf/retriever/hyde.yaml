defaults:
  - dense
  - _self_

_target_: imrag.retrieval.hyde.HyDE
writer:
  _target_: imrag.retrieval.writer.CachedWriter
  model: google/flan-t5-base
  max_prompt_tokens: 512
  max_new_tokens: 64
  batch_size: 16
