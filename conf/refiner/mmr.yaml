_target_: imrag.refiners.mmr.MMR
model: sentence-transformers/all-MiniLM-L6-v2
relevance: 0.5
