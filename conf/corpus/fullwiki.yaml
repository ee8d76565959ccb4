_target_: imrag.index.corpus.fullwiki
path: null
hub: BeIR/hotpotqa
