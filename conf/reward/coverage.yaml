defaults:
  - _self_
  - costs

coverage:
  _target_: imrag.rewards.coverage_gain.CoverageGain
  # One of two gold passages then pays 1, as it does from the Progress Tracker.
  weight: 2.0
