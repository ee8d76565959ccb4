# A vision-language model on any OpenAI-compatible server.
defaults:
  - /answerer@answerer: openai
  - _self_

_target_: imrag.agents.multimodal_rag.MultimodalRAG
keep: 1
floor: -5.0
answerer:
  _target_: imrag.models.vision.ServedVision
