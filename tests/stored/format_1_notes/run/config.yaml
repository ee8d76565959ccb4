out: run
cache: cache
seed: 0
device: auto
precision: fp32
dtype: auto
gradient_checkpointing: auto
fsdp: false
trust_remote_code: false
index: null
run: null
checkpoint: null
trust_run: false
tracker: null
stages:
  before_training:
    _target_: imrag.experiments.stages.evaluate.Evaluate
    enabled: false
  warmup:
    _target_: imrag.experiments.stages.warmup.Warmup
    after:
    - before_training
    enabled: true
    use_refiner: false
    late_share: 1.0
    variation: 0.25
    epochs: 40
    learning_rate: 0.01
    batch_size: 16
    micro_batch_size: null
    save_every: 50
    wrong_share: 0.25
  after_warmup:
    _target_: imrag.experiments.stages.evaluate.Evaluate
    after:
    - warmup
    enabled: false
  ppo:
    _target_: imrag.experiments.stages.reinforce.Reinforce
    after:
    - warmup
    - refiner
    - answerer
    enabled: true
    use_refiner: true
    stop_at_progress: null
    pay_at_end: false
    validate: false
    seed: null
  refiner:
    _target_: imrag.experiments.stages.refiner.TrainRefiner
    after:
    - warmup
    enabled: true
    monologues: 1500
    rounds: 4
    shortlists: 16
    link_dropout: 0.5
    epochs: 1.0
    learning_rate: 5.0e-05
    batch_size: 4
    micro_batch_size: null
    save_every: 50
  answerer:
    _target_: imrag.experiments.stages.answerer.TuneAnswerer
    after:
    - refiner
    enabled: true
    use_refiner: true
    monologues: 900
    epochs: 6
    learning_rate: 0.005
    batch_size: 4
    micro_batch_size: 2
    save_every: 50
    balance: true
  eval:
    _target_: imrag.experiments.stages.evaluate.Evaluate
    enabled: true
    split: eval
    chunk_size: 128
data:
  _target_: imrag.data.encyclopedia.generate
  train_size: 40
  eval_size: 6
  world_seed: 0
  limit: null
  train_limit: null
  validation: 4
  types: null
  multihop: true
corpus:
  _target_: imrag.index.corpus.pooled
questioner:
  _target_: imrag.reasoner.notes.QuestionerWithNotes
  model: stored/t5
  lora_rank: null
  max_prompt_tokens: 288
  max_new_tokens: 24
  batch_size: 64
  passage_words: 80
answerer:
  _target_: imrag.reasoner.notes.AnswererWithNotes
  model: stored/t5
  lora_rank: 8
  max_prompt_tokens: 512
  max_new_tokens: 6
  batch_size: 32
  passage_words: 200
  template: article
  order_dates: true
agent:
  _target_: imrag.agents.im_rag.IMRAG
  max_rounds: 5
  candidates: 3
  keep: 1
  learned_stopping: true
  writes_first_query: true
  beam: 1
  beam_margin: 3.0
  read: null
retriever:
  _target_: imrag.retrieval.bm25.BM25
  k1: 1.2
  b: 0.75
  title_weight: 3
  tokenizer: 2
refiner:
  _target_: imrag.refiners.trained.TrainedRefiner
  model: stored/reranker
  max_tokens: 160
  shortlist: 4
  links: 10
  reads_query: true
reward:
  coverage:
    _target_: imrag.rewards.coverage_gain.CoverageGain
    weight: 2.0
    redundancy: 0.1
  round_cost:
    _target_: imrag.rewards.round_cost.RoundCost
    weight: 0.25
  repetition:
    _target_: imrag.rewards.repetition.Repetition
    weight: 0.1
  invalid_action:
    _target_: imrag.rewards.invalid_action.InvalidAction
    weight: 0.5
algorithm:
  _target_: imrag.training.ppo.PPO
  steps: 4
  questions_per_step: 4
  samples_per_question: 6
  late_share: 1.0
  temperature: 0.7
  discount: 0.9
  lam: 0.95
  kl_coef: 0.02
  clip: 0.2
  value_coef: 0.1
  epochs: 1
  minibatches: 2
  micro_batch_size: 16
  learning_rate: 0.003
  value_learning_rate: 0.001
  anneal: true
  max_grad_norm: 1.0
  centre_groups: true
  min_reward_spread: 0
  validate_every: 20
  save_every: 2
