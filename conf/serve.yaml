defaults:
  - pretrained
  - vision: null
  - _self_

host: 127.0.0.1
port: 8000
topk: 3
max_topk: 1000
max_hits: 20000
max_body_bytes: 4000000

hydra:
  help:
    template: |
      imrag serve [KEY=VALUE ...]

      Serves a page for asking at /, POST /ask, POST /v1/chat/completions in OpenAI's protocol and POST /retrieve in
      Search-R1's. /openapi.json describes them. If IMRAG_TOKEN is set, requests need it as a bearer token.
      Without it, a host other than loopback gets a new token, which is printed.

        imrag serve index=wiki
        imrag serve index=notes-index run=runs/mine port=8001

      Keys:
        index=DIR, run=DIR   as in `imrag ask`, whose other keys work too
        host=, port=         default: 127.0.0.1 and 8000; port=0 takes a free one
        topk=N               hits for a request that names no number
        max_hits=N           the most that a request's queries times its topk may be (default: 20000)
        max_topk=N, max_body_bytes=N
