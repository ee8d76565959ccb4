_target_: imrag.retrieval.dense.Dense
