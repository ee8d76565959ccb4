_target_: imrag.agents.multimodal_rag.MultimodalRAG
answerer:
  _target_: imrag.models.vision.ServedVision
  url: http://127.0.0.1:8000/v1
  model: ???
