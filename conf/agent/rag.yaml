_target_: imrag.agents.rag.RAG
