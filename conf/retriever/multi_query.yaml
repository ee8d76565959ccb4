defaults:
  - /retriever@base: bm25
  - _self_

_target_: imrag.retrieval.multi_query.MultiQuery
writer:
  _target_: imrag.models.generator.TextGenerator
  max_new_tokens: 40
