_target_: imrag.refiners.cross_encoder.CrossEncoderRefiner
model: cross-encoder/ms-marco-MiniLM-L6-v2
against: query
retriever_weight: 0.3
max_tokens: 256
