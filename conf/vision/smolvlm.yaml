_target_: imrag.agents.multimodal_rag.MultimodalRAG
answerer:
  _target_: imrag.models.vision.LocalVision
