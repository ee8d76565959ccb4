# Penalties alone, for other rewards to be combined with.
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
