_target_: imrag.agents.ircot.IRCoT
reasoner:
  _target_: imrag.reasoner.prompted.ChainOfThought
