_target_: imrag.agents.astute_rag.AstuteRAG
top_k: 3
candidates: 10
iterations: 1
# A capable model may weigh the groups itself, as in the paper: choose_by=model.
choose_by: votes
