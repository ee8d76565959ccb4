# Every agent with the smallest reader that it can use, for a machine without a GPU.
rag: agent=rag answerer=flan_t5_small
closed_book vs rag: agent=closed_book answerer=flan_t5_small
oracle vs rag: agent=oracle answerer=flan_t5_small
title_links vs rag: agent=title_links answerer=flan_t5_small
ircot vs rag: agent=ircot answerer=flan_t5_small
prompted vs rag: agent=prompted answerer=flan_t5_small
astute_rag vs rag: agent=astute_rag answerer=flan_t5_small

# Trained by experiment=self_rag_multihop.
self_rag vs rag: run=runs/self
# RAG gets the trained agent's Refiner too.
rag_refined: run=pretrained agent=rag answerer.model=google/flan-t5-small
im_rag vs rag_refined: run=pretrained answerer.model=google/flan-t5-small

# A verifier must be larger than its drafter, and Tok-RAG needs a decoder-only model.
rag_base: agent=rag answerer=flan_t5_base
speculative_rag vs rag_base: agent=speculative_rag answerer=flan_t5_base
rag_smollm2: agent=rag answerer=smollm2
tok_rag vs rag_smollm2: agent=tok_rag answerer=smollm2
