# As in Search-R1: the answer alone, and nothing for a round.
answer:
  _target_: imrag.rewards.answer_f1.AnswerF1
  weight: 1.0
