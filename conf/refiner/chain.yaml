defaults:
  - /refiner@steps.first: trained
  - /refiner@steps.second: sentences
  - _self_

_target_: imrag.refiners.chain.Chain
