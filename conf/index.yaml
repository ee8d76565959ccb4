defaults:
  - common
  - _self_
  - retriever: bm25
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

shard_size: 100000

hydra:
  help:
    template: |
      imrag index PATH [KEY=VALUE ...]

      Indexes the passages in PATH, a file or a folder. The same command again resumes. If PATH is an index, it gains
      what the Retriever needs.

        imrag index abstracts.jsonl.gz out=wiki
        imrag index wiki retriever=dense retriever.structure=hnsw
        imrag eval run=runs/cpu index=wiki

      Keys:
        out=DIR          where the index goes (default: the cache, where corpus.path=PATH finds it)
        retriever=NAME   bm25, dense or hybrid; add --cfg job to see its keys
        shard_size=N     passages between saves
