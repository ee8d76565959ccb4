defaults:
  - bm25@sparse
  - dense@dense
  - _self_

_target_: imrag.retrieval.hybrid.Hybrid
