_target_: imrag.training.awr.AWR
