_target_: imrag.refiners.listwise.ListwiseRefiner
model: google/flan-t5-base
window: 5
max_prompt_tokens: 512
max_new_tokens: 32
batch_size: 8
