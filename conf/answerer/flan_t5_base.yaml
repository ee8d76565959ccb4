_target_: imrag.reasoner.answerer.Answerer
lora_rank: null
