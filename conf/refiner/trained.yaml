_target_: imrag.refiners.trained.TrainedRefiner
