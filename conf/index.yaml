defaults:
  - common
  - _self_
  - retriever: bm25
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

shard_size: 100000
passage_length: null
replace: false
pictures: null

hydra:
  help:
    template: |
      imrag index PATH [KEY=VALUE ...]

      Indexes PATH: a folder of documents (text, Markdown, HTML, PDF, Office, e-mail, CSV), or a corpus. The same command again
      resumes, or takes in the documents that have changed. If PATH is an index, it gains what the Retriever needs.

        imrag index notes out=notes-index
        imrag index abstracts.jsonl.gz out=wiki
        imrag index wiki retriever=dense retriever.structure=hnsw
        imrag eval run=runs/mine index=wiki

      Keys:
        out=DIR          where the index goes (default: the cache, where corpus.path=PATH finds it)
        retriever=NAME   bm25, dense or hybrid; add --cfg job to see its keys
        passage_length=N the most characters in a passage of a document (default: as before, or 600)
        pictures=true    index pictures too, with SigLIP or the encoder that you name (default: as before, or false)
        encoding=NAME    of text with no byte-order mark or declaration, such as windows-1252 (default: as before, or UTF-8)
        replace=true     let PATH take the place of the other documents that `out` holds
        shard_size=N     passages between saves
