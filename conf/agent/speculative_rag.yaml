# The Answerer verifies. For a drafter on a server: answerer@agent.drafter=openai agent.drafter.model=NAME
defaults:
  - /answerer@drafter: drafter
  - _self_

_target_: imrag.agents.speculative_rag.SpeculativeRAG
model: sentence-transformers/all-MiniLM-L6-v2
# The paper has 10 passages in 2 clusters, where a draft seldom holds both hops.
top_k: 6
candidates: 10
clusters: 4
drafts: 5
