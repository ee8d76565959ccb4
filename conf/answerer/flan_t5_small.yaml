_target_: imrag.reasoner.answerer.Answerer
model: google/flan-t5-small
lora_rank: null
