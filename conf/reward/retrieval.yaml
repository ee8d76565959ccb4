# The Progress Tracker without the answer's F1, so that PPO never runs the Answerer.
progress:
  _target_: imrag.rewards.progress_tracker.ProgressTracker
  weight: 1.0
  model: sentence-transformers/all-MiniLM-L6-v2
  floor: 0.9
gold_rank:
  _target_: imrag.rewards.gold_rank.GoldRank
  weight: 2.0
  softness: 2.0
round_cost:
  _target_: imrag.rewards.round_cost.RoundCost
  # About what a third round earns on average, so that neither always stopping nor never stopping pays.
  weight: 0.25
repetition:
  _target_: imrag.rewards.repetition.Repetition
  weight: 0.1
invalid_action:
  _target_: imrag.rewards.invalid_action.InvalidAction
  weight: 0.5
