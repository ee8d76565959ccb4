_target_: imrag.data.corpus.distractor
