_target_: imrag.reasoner.notes.AnswererWithNotes
model: google/flan-t5-base
lora_rank: 16
max_prompt_tokens: 512
max_new_tokens: 24
batch_size: 16
passage_words: 200
