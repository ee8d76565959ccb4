defaults:
  - provenance
  - _self_

_target_: imrag.reasoner.calibrated.Calibrated
threshold: 0.6
# From here on, these are what `python -m imrag.experiments.benchmark declining --fit` prints.
decline_below: 0.22
weights:
  bias: -1.303
  confidence: 0.948
  entailment: 0.064
  relevance: 0.114
  coverage: 1.493
  missing_name: -0.402
  gave_up: 0.0
  yes_or_no: -0.824
