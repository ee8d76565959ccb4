_target_: imrag.reasoner.questioner.Questioner
model: lmsys/vicuna-7b-v1.5
lora_rank: 16
max_prompt_tokens: 1024
max_new_tokens: 48
batch_size: 16
show_queries: true
