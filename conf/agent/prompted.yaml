# IM-RAG with instructions in place of training.
_target_: imrag.agents.im_rag.IMRAG
max_rounds: 3
writes_first_query: false
acts_at_cap: false
questioner:
  _target_: imrag.reasoner.prompted.PromptedQuestioner
