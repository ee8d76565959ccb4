# The Tok-RAG paper's two measurements, for agent=tok_rag.
answerer:
  enabled: false
study:
  _target_: imrag.agents.tok_rag.study.Study
  negatives: [0.0, 0.5, 1.0]
  rules: [support, similarity, confidence]
eval:
  enabled: false
