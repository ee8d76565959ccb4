_target_: imrag.training.trl_grpo.TRLGRPO
