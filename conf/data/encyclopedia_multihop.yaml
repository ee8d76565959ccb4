defaults:
  - encyclopedia
  - _self_

multihop: true
