_target_: imrag.reasoner.notes.QuestionerWithNotes
lora_rank: null
