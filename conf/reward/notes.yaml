# The Progress Tracker, weighted for monologues of up to five rounds.
defaults:
  - progress_tracker
  - _self_

progress:
  weight: 0.5
gold_rank:
  weight: 0.25
round_cost:
  weight: 0.1
answer:
  weight: 1.0
