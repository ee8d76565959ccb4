_target_: imrag.agents.astute_rag.AstuteRAG
top_k: 3
candidates: 10
iterations: 1
