# The Progress Tracker without the answer's F1, so that PPO never runs the Answerer.
defaults:
  - progress_only
  - costs
  - _self_

progress:
  weight: 0.5
round_cost:
  weight: 0.1
gold_rank:
  _target_: imrag.rewards.gold_rank.GoldRank
  weight: 0.25
