defaults:
  - pretrained
  - vision: null
  - _self_

hydra:
  help:
    template: |
      imrag ask ["QUESTION"] [KEY=VALUE ...] [--json]

      Shows the search as it unfolds, then the answer with the sentences that it rests on. With no question, it holds
      a conversation: each line of standard input is a question, which may follow up the last.

        imrag ask "Who wrote the report?" index=notes-index
        imrag ask "Who wrote the report?" index=notes-index run=runs/mine --json

      Keys:
        index=DIR    what `imrag index` built; or retriever=remote retriever.url=URL
        run=DIR      a trained agent (default: pretrained)
        within=PATH  search only this file or folder of the indexed one; may be repeated
        check=none   do not check that the evidence supports the answer
        vision=NAME  what reads the index's pictures, if it has any: smolvlm (default), openai or none

      The agent's groups and keys work as in `imrag eval`; --cfg job prints them.
