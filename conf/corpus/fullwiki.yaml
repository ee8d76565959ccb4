_target_: imrag.data.corpus.fullwiki
path: null
hub: BeIR/hotpotqa
