# Speculative RAG's drafter.
_target_: imrag.models.generator.TextGenerator
model: google/flan-t5-small
max_new_tokens: 24
batch_size: 32
