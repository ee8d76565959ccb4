_target_: imrag.reasoner.notes.QuestionerWithNotes
model: google/flan-t5-small
lora_rank: null
max_prompt_tokens: 288
max_new_tokens: 56
batch_size: 64
passage_words: 80
