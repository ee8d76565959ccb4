# The Answerer verifies. For a drafter on a server: answerer@agent.drafter=openai agent.drafter.model=NAME
defaults:
  - /answerer@drafter: drafter
  - _self_

_target_: imrag.agents.speculative_rag.SpeculativeRAG
model: sentence-transformers/all-MiniLM-L6-v2
top_k: 10
candidates: 10
clusters: 2
drafts: 5
