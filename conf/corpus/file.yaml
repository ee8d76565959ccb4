_target_: imrag.index.corpus.from_file
path: ???
