_target_: imrag.reasoner.calibrated.Calibrated
reader:
  _target_: imrag.reasoner.reader.Reader
threshold: 0.9
decline_below: 0.45
# Fitted on the multi-hop sets' validation slice, and from there on the documents benchmark's tuning part.
weights:
  bias: -1.112
  confidence: 0.871
  relevance: 0.126
  coverage: 1.044
  missing_name: -0.395
  gave_up: -0.131
  yes_or_no: -0.403
  reader: 0.372
  cited_coverage: 1.165
  missing_option: -1.569
  repeats_question: -1.496
  verifier: 0.595
