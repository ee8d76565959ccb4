defaults:
  - provenance
  - _self_

_target_: imrag.reasoner.calibrated.Calibrated
threshold: 0.6
# From here on, these were fitted by `python -m imrag.experiments.benchmark declining --fit`.
decline_below: 0.192
weights:
  bias: -1.164
  confidence: 0.693
  entailment: 0.078
  relevance: 0.118
  coverage: 1.297
  missing_name: -0.387
  gave_up: -0.279
  yes_or_no: -0.859
