_target_: imrag.reasoner.check.Provenance
entailment:
  _target_: imrag.reasoner.check.Entailment
