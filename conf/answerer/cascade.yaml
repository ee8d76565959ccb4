_target_: imrag.reasoner.cascade.CascadeAnswerer
