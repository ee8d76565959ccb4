defaults:
  - dense
  - _self_

_target_: imrag.retrieval.window.SentenceWindow
window: 3
