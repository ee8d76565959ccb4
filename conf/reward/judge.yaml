# A language model's verdicts, which need no labels.
defaults:
  - costs
  - _self_

round_cost:
  weight: 0.1
judge:
  _target_: imrag.rewards.judge.Judge
  weight: 1.0
  writer:
    _target_: imrag.models.generator.TextGenerator
    max_prompt_tokens: 384
    max_new_tokens: 4
