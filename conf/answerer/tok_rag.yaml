_target_: imrag.agents.tok_rag.agent.TokAnswerer
model: HuggingFaceTB/SmolLM2-135M-Instruct
lora_rank: null
