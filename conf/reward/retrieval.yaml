# The Progress Tracker without the answer's F1, so that PPO never runs the Answerer.
defaults:
  - progress_only
  - _self_
  - costs

gold_rank:
  _target_: imrag.rewards.gold_rank.GoldRank
  weight: 2.0
  softness: 2.0
  spread: 10.0
