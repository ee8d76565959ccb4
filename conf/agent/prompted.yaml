# IM-RAG with instructions in place of training. It takes a capable model to follow them well.
defaults:
  - im_rag
  - _self_

questioner:
  _target_: imrag.reasoner.prompted.PromptedQuestioner
  model: google/flan-t5-base
  max_prompt_tokens: 512
  max_new_tokens: 32
  batch_size: 16
