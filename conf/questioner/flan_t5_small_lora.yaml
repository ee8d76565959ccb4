_target_: imrag.reasoner.questioner.Questioner
model: google/flan-t5-small
lora_rank: 16
max_prompt_tokens: 256
max_new_tokens: 32
batch_size: 64
show_queries: false
