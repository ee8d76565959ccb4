_target_: imrag.agents.astute_rag.AstuteRAG
