_target_: imrag.reasoner.calibrated.Calibrated
reader:
  _target_: imrag.reasoner.reader.Reader
threshold: 0.75
# From here on, these were fitted by `python -m benchmarks declining --fit`.
decline_below: 0.173
weights:
  bias: -1.092
  confidence: 0.797
  relevance: 0.063
  coverage: 1.09
  missing_name: -0.357
  gave_up: -0.13
  yes_or_no: -0.46
  reader: 0.25
  cited_coverage: 1.182
  missing_option: -1.569
  repeats_question: -1.538
