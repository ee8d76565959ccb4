_target_: imrag.retrieval.rank_bm25.RankBM25
