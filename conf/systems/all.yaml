# Every agent, beside RAG on the same reader: imrag eval --multirun systems=all
rag: agent=rag answerer=flan_t5_base
closed_book vs rag: agent=closed_book answerer=flan_t5_base
oracle vs rag: agent=oracle answerer=flan_t5_base
title_links vs rag: agent=title_links answerer=flan_t5_base
ircot vs rag: agent=ircot answerer=flan_t5_base
prompted vs rag: agent=prompted answerer=flan_t5_base
astute_rag vs rag: agent=astute_rag answerer=flan_t5_base
speculative_rag vs rag: agent=speculative_rag answerer=flan_t5_base
multi_query vs rag: agent=rag answerer=flan_t5_base retriever=multi_query
mmr vs rag: agent=rag answerer=flan_t5_base refiner=mmr

# These build on dense search, so they are paired with it.
rag_dense vs rag: agent=rag answerer=flan_t5_base retriever=dense
hyde vs rag_dense: agent=rag answerer=flan_t5_base retriever=hyde
window vs rag_dense: agent=rag answerer=flan_t5_base retriever=window
summary vs rag_dense: agent=rag answerer=flan_t5_base retriever=summary

rag_large: agent=rag answerer=flan_t5_base answerer.model=google/flan-t5-large
speculative_rag_large vs rag_large: >-
  agent=speculative_rag answerer=flan_t5_base answerer.model=google/flan-t5-large
  agent.drafter.model=google/flan-t5-base

rag_smollm2: agent=rag answerer=smollm2
tok_rag vs rag_smollm2: agent=tok_rag answerer=smollm2

rag_qwen: agent=rag answerer=smollm2 answerer.model=Qwen/Qwen2.5-1.5B-Instruct
search_r1 vs rag_qwen: agent=search_r1 agent.model=Qwen/Qwen2.5-1.5B-Instruct
tool_calling vs rag_qwen: agent=tool_calling agent.model=Qwen/Qwen2.5-1.5B-Instruct

# RAG gets the trained agent's Refiner and Answerer.
rag_refined: run=pretrained agent=rag
im_rag vs rag_refined: run=pretrained
# Trained by experiment=self_rag_cpu agent=rag answerer=flan_t5_small, and by self_rag_multihop.
rag_small: run=runs/plain
self_rag vs rag_small: run=runs/self
