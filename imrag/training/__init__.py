"""Warm-up, PPO and supervised fine-tuning."""
