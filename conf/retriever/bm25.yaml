_target_: imrag.retrieval.bm25.BM25
k1: 1.2
b: 0.75
title_weight: 3
tokenizer: 2
