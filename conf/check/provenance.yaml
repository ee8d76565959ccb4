_target_: imrag.reasoner.check.Provenance
model: cross-encoder/ms-marco-MiniLM-L6-v2
passages: 3
threshold: 0.1
entailment:
  _target_: imrag.reasoner.check.Entailment
  model: cross-encoder/nli-deberta-v3-small
  max_tokens: 512
