_target_: imrag.reasoner.answerer.Answerer
model: HuggingFaceTB/SmolLM2-135M-Instruct
lora_rank: null
