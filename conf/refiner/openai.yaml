_target_: imrag.refiners.listwise.ListwiseRefiner
url: http://127.0.0.1:8000/v1
model: ???
max_new_tokens: 64
max_prompt_characters: 12000
window: 10
