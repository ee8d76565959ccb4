_target_: imrag.retrieval.hyde.HyDE
writer:
  _target_: imrag.models.generator.TextGenerator
  max_new_tokens: 64
