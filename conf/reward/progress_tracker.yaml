# The Progress Tracker with its shaping and costs, and the answer's F1.
defaults:
  - retrieval
  - outcome
