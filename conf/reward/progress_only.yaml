# The Progress Tracker, with no shaping and no costs.
progress:
  _target_: imrag.rewards.progress_tracker.ProgressTracker
  weight: 1.0
