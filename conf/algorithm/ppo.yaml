_target_: imrag.training.ppo.PPO
