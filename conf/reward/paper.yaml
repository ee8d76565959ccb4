# The Progress Tracker alone, with none of our floor, shaping, costs or answer reward.
defaults:
  - progress_only
  - _self_

progress:
  floor: -1.0
