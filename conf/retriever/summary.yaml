_target_: imrag.retrieval.summary.SummaryIndex
writer:
  _target_: imrag.models.generator.TextGenerator
  max_new_tokens: 48
