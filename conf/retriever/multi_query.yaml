defaults:
  - /retriever@base: bm25
  - _self_

_target_: imrag.retrieval.multi_query.MultiQuery
rewrites: 4
depth: 50
offset: 60.0
writer:
  _target_: imrag.retrieval.writer.CachedWriter
  model: google/flan-t5-base
  max_prompt_tokens: 512
  max_new_tokens: 40
  batch_size: 16
