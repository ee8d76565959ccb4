defaults:
  - retrieval
  - _self_

answer:
  _target_: imrag.rewards.answer_f1.AnswerF1
  weight: 0.5
