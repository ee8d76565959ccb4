# One GPU a job. A job that is pre-empted or runs out of time is queued again, and resumes from its last checkpoint.
defaults:
  - submitit_slurm

name: imrag
gpus_per_node: 1
cpus_per_task: 8
mem_gb: 64
timeout_min: 1440
max_num_timeout: 20
additional_parameters:
  requeue: true
