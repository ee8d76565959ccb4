_target_: imrag.retrieval.bm25.BM25
