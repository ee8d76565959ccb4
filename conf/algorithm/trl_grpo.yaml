_target_: imrag.training.trl_grpo.TRLGRPO
steps: 200
questions_per_step: 16
samples_per_question: 4
temperature: 1.0
discount: 1.0
kl_coef: 0.01
clip: 0.2
micro_batch_size: 16
learning_rate: 1.0e-4
anneal: true
max_grad_norm: 1.0
validate_every: 20
save_every: 10
# More fields of TRL's GRPOConfig, as in +algorithm.trl.use_vllm=true.
trl: {}
