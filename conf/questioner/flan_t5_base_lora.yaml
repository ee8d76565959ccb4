_target_: imrag.reasoner.questioner.Questioner
model: google/flan-t5-base
lora_rank: 16
max_prompt_tokens: 512
max_new_tokens: 48
batch_size: 32
show_queries: true
