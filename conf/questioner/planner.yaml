_target_: imrag.reasoner.planner.Planner
model: google/flan-t5-small
lora_rank: 16
max_prompt_tokens: 384
max_new_tokens: 48
batch_size: 64
