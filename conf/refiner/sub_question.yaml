defaults:
  - trained
  - _self_

reads_query: true
