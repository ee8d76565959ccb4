_target_: imrag.index.corpus.pooled
