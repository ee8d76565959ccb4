# Astute RAG beside RAG, as the share of wrong passages rises. MuSiQue has up to four gold passages.
rag_0: agent=rag agent.top_k=4 retriever=noisy retriever.wrong=0.0
astute_rag_0 vs rag_0: agent=astute_rag agent.top_k=4 retriever=noisy retriever.wrong=0.0
rag_50: agent=rag agent.top_k=4 retriever=noisy retriever.wrong=0.5
astute_rag_50 vs rag_50: agent=astute_rag agent.top_k=4 retriever=noisy retriever.wrong=0.5
rag_100: agent=rag agent.top_k=4 retriever=noisy retriever.wrong=1.0
astute_rag_100 vs rag_100: agent=astute_rag agent.top_k=4 retriever=noisy retriever.wrong=1.0
closed_book vs rag_100: agent=closed_book
