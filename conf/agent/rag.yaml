_target_: imrag.agents.rag.RAG
top_k: 3
candidates: 10
