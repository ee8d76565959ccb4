_target_: imrag.reasoner.answerer.Answerer
model: lmsys/vicuna-7b-v1.5
lora_rank: 16
max_prompt_tokens: 1024
max_new_tokens: 24
batch_size: 16
