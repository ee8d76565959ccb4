# @package stages
# These come with agent=speculative_rag, whose verifier is not tuned.
answerer:
  enabled: false
drafter:
  _target_: imrag.agents.drafter_tuning.TuneDrafter
  after: [refiner]
  enabled: true
