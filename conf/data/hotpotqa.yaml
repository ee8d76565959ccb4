_target_: imrag.index.questions.load
train: train
eval: validation
hub: hotpotqa/hotpot_qa
hub_config: distractor
limit: null
train_limit: null
validation: 200
aliases: null
types: null
# A question file's own names for its columns, where they are not the usual ones.
columns:
  id: null
  question: null
  answer: null
  gold: null
