# Speculative RAG's drafter, which is never trained.
_target_: imrag.agents.speculative_rag.Drafter
model: google/flan-t5-small
max_prompt_tokens: 512
max_new_tokens: 24
batch_size: 32
