_target_: imrag.refiners.rewrite.Rewriter
model: google/flan-t5-base
passages: 1
max_prompt_tokens: 384
max_new_tokens: 64
batch_size: 16
