_target_: imrag.reasoner.answerer.Answerer
model: google/flan-t5-base
lora_rank: null
max_prompt_tokens: 512
max_new_tokens: 24
batch_size: 16
