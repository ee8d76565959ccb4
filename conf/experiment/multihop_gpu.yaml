# @package _global_
# The headline recipe with two adapters on Qwen3 4B, and large batches. One GPU of 40 GB or more; untested.
defaults:
  - multihop_cpu
  - _self_

data:
  sample: 10000

questioner:
  model: Qwen/Qwen3-4B-Instruct-2507
  batch_size: 256

answerer:
  model: ${questioner.model}
  passage_words: 400
  max_prompt_tokens: 1024
  batch_size: 128

stages:
  warmup:
    questions: {hotpotqa: 3000, 2wiki: 3000, musique: 9000}
    batch_size: 64
    micro_batch_size: 32
    learning_rate: 2.0e-4
  reader:
    questions: {hotpotqa: 9000, 2wiki: 9000, musique: 9000}
    batch_size: 64
  refiner:
    questions: {hotpotqa: 9000, 2wiki: 9000, musique: 9000}
    shortlists: null
    batch_size: 32
  answerer:
    enabled: true
    monologues: 8000
    batch_size: 32
    micro_batch_size: 8
    learning_rate: 2.0e-4
  ppo:
    drafts: false
    validate: true
    screen: {hotpotqa: 2000, 2wiki: 1000, musique: 3000}
  eval:
    chunk_size: 512

algorithm:
  steps: 200
  questions_per_step: 32
  samples_per_question: 8
  micro_batch_size: 32
  learning_rate: 3.0e-5
