# Replaces each step of Tok-RAG's rule in turn, for agent=tok_rag.
answerer:
  enabled: false
study:
  _target_: imrag.agents.tok_rag.steps.Steps
  negatives: [0.0, 1.0]
  chunk_size: 8
eval:
  enabled: false
