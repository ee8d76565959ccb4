# What `ask` and `serve` do with an index that holds pictures, unless another option is chosen.
_target_: imrag.agents.multimodal_rag.MultimodalRAG
keep: 1
floor: -5.0
answerer:
  _target_: imrag.models.vision.LocalVision
  model: HuggingFaceTB/SmolVLM-256M-Instruct
  tiles: false
  max_prompt_characters: 6000
  max_new_tokens: 32
