_target_: imrag.data.corpus.pooled
