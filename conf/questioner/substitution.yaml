_target_: imrag.reasoner.substitution.Substitution
