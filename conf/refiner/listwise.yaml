_target_: imrag.refiners.listwise.ListwiseRefiner
