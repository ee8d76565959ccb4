_target_: imrag.index.corpus.distractor
