defaults:
  - dense
  - _self_

model: intfloat/e5-base-v2
query_prefix: "query: "
passage_prefix: "passage: "
max_tokens: 256
batch_size: 256
structure: hnsw
effort: 128
