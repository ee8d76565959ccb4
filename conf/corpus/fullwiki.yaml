_target_: imrag.index.corpus.fullwiki
