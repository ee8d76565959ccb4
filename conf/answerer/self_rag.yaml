_target_: imrag.agents.self_rag.generator.Generator
model: google/flan-t5-small
lora_rank: null
max_passage_tokens: 192
max_new_tokens: 64
batch_size: 32
prompt: released
