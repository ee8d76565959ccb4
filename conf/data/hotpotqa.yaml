_target_: imrag.index.questions.load
columns:
  id: null
  question: null
  answer: null
  gold: null
