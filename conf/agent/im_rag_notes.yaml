# IM-RAG's loop as questioner=notes needs it.
defaults:
  - im_rag
  - _self_

max_rounds: 5
writes_first_query: true
