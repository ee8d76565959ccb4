# For a monologue with notes, on questions that have evidence triples, as 2WikiMultihopQA's do.
defaults:
  - costs
  - _self_

round_cost:
  weight: 0.1
triples:
  _target_: imrag.rewards.triples.Triples
  # One of two triples then pays 1, as a gold passage does from the Progress Tracker.
  weight: 2.0
