_target_: imrag.training.grpo.GRPO
