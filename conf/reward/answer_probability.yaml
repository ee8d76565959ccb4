defaults:
  - _self_
  - costs

answer_probability:
  _target_: imrag.rewards.answer_probability.AnswerProbability
  # A whole monologue can then earn up to 2, as it can from the Progress Tracker.
  weight: 2.0
