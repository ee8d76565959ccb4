_target_: imrag.reasoner.planner.Planner
