# Speculative RAG's drafter.
_target_: imrag.reasoner.answerer.Answerer
model: google/flan-t5-small
max_prompt_tokens: 640
max_new_tokens: 96
batch_size: 32
