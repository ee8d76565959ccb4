_target_: imrag.agents.ircot.IRCoT
max_rounds: 2
min_rounds: 2
candidates: 10
keep: 1
reasoner:
  _target_: imrag.reasoner.prompted.ChainOfThought
  model: google/flan-t5-base
  max_prompt_tokens: 512
  max_new_tokens: 40
  batch_size: 16
