defaults:
  - listwise
  - _self_

model: castorini/rank_vicuna_7b_v1
prompt: rank_vicuna
window: 10
max_prompt_tokens: 2048
max_new_tokens: 64
