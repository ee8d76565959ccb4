out: null
cache: ~/.cache/imrag
seed: 0
encoding: null
device: auto
precision: auto
dtype: auto
gradient_checkpointing: auto
fsdp: false
continuous_batching: auto
trust_remote_code: false
index: null
run: null
checkpoint: null
trust_run: false
tracker: null
share_text: false
stages:
  before_training:
    _target_: imrag.experiments.stages.evaluate.Evaluate
    split: eval
    chunk_size: 128
    change: null
    enabled: false
  warmup:
    _target_: imrag.experiments.stages.warmup.Warmup
    epochs: 1.0
    learning_rate: 0.002
    batch_size: 16
    micro_batch_size: null
    save_every: 50
    wrong_share: 0.2
    one_hop_share: 0.12
    questions:
      hotpotqa: 420
      2wiki: 850
      musique: 1350
    after:
    - before_training
    enabled: true
  after_warmup:
    _target_: imrag.experiments.stages.evaluate.Evaluate
    split: eval
    chunk_size: 128
    change: null
    after:
    - warmup
    enabled: false
  ppo:
    _target_: imrag.experiments.stages.reinforce.Reinforce
    drafts: true
    screen:
      hotpotqa: 60
      2wiki: 60
      musique: 100
    validate: false
    pay_at_end: false
    stop_at_progress: null
    seed: null
    use_refiner: true
    after:
    - warmup
    - reader
    - refiner
    - answerer
    enabled: true
  refiner:
    _target_: imrag.experiments.stages.refiner.TrainRefiner
    epochs: 1.0
    learning_rate: 0.0005
    batch_size: 4
    micro_batch_size: null
    save_every: 50
    questions:
      hotpotqa: 1800
      2wiki: 600
      musique: 500
    shortlists: 1400
    link_dropout: 0.2
    after:
    - warmup
    - reader
    enabled: true
  answerer:
    _target_: imrag.experiments.stages.answerer.TuneAnswerer
    epochs: 1.0
    learning_rate: 0.0003
    batch_size: 4
    micro_batch_size: 2
    save_every: 50
    use_refiner: true
    monologues: 900
    balance: true
    after:
    - refiner
    enabled: false
  eval:
    _target_: imrag.experiments.stages.evaluate.Evaluate
    split: eval
    chunk_size: 128
    change: null
    enabled: true
  reader:
    _target_: imrag.experiments.stages.reader.TrainReader
    epochs: 1.0
    learning_rate: 0.0005
    batch_size: 16
    micro_batch_size: null
    save_every: 50
    questions:
      hotpotqa: 550
      2wiki: 600
      musique: 500
    wrong_share: 0.35
    after:
    - warmup
    enabled: true
data:
  _target_: imrag.index.questions.load
  train:
  - train
  - hf://framolfese/2WikiMultihopQA:train
  - hf://dgslibisey/MuSiQue:train
  eval: validation[:1381]
  hub: hotpotqa/hotpot_qa
  hub_config: distractor
  limit: null
  train_limit: null
  sample: 2500
  validation: 250
  aliases: null
  derivations: null
  eval_share: 0.0
  columns:
    id: null
    question: null
    answer: null
    gold: null
  types: null
corpus:
  _target_: imrag.index.corpus.pooled
questioner:
  _target_: imrag.reasoner.planner.Planner
  model: google/flan-t5-small
  url: null
  extra_body: {}
  concurrency: 8
  timeout: 120.0
  retries: 3
  max_prompt_tokens: 384
  max_prompt_characters: null
  max_new_tokens: 48
  batch_size: 64
  lora_rank: 16
  margin: 1.5
answerer:
  _target_: imrag.reasoner.cascade.CascadeAnswerer
  model: google/flan-t5-large
  url: null
  extra_body: {}
  concurrency: 8
  timeout: 120.0
  retries: 3
  max_prompt_tokens: 640
  max_prompt_characters: null
  max_new_tokens: 24
  batch_size: 32
  lora_rank: 16
  passage_words: 240
  trust: 0.4
  order_dates: true
agent:
  _target_: imrag.agents.im_rag.IMRAG
  candidates: 20
  keep: 3
  max_rounds: 5
  learned_stopping: true
  writes_first_query: true
  acts_at_cap: true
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
  _target_: imrag.refiners.reading.ReadingRefiner
  model: cross-encoder/ms-marco-MiniLM-L6-v2
  lora_rank: 16
  max_tokens: 192
  shortlist: 5
  links: 12
  reads_query: true
  margin: 6.0
  depth: 3
  read_margin: 3.0
  reader_weight: 0.5
  reader:
    _target_: imrag.refiners.span_reader.SpanReader
    model: deepset/tinyroberta-squad2
    lora_rank: 16
    max_tokens: 320
    window_words: 120
    windows: 4
reward:
  progress:
    _target_: imrag.rewards.progress_tracker.ProgressTracker
    model: sentence-transformers/all-MiniLM-L6-v2
    floor: 0.9
    weight: 0.5
  round_cost:
    _target_: imrag.rewards.round_cost.RoundCost
    weight: 0.1
  repetition:
    _target_: imrag.rewards.repetition.Repetition
    weight: 0.0
  invalid_action:
    _target_: imrag.rewards.invalid_action.InvalidAction
    weight: 0.5
  gold_rank:
    _target_: imrag.rewards.gold_rank.GoldRank
    softness: 2.0
    spread: 10.0
    weight: 0.25
  answer:
    _target_: imrag.rewards.answer_f1.AnswerF1
    weight: 1.0
algorithm:
  _target_: imrag.training.ppo.PPO
  steps: 100
  questions_per_step: 4
  samples_per_question: 4
  temperature: 0.7
  discount: 0.9
  kl_coef: 0.02
  clip: 0.2
  micro_batch_size: 16
  learning_rate: 0.0003
  anneal: true
  max_grad_norm: 1.0
  validate_every: 20
  save_every: 10
  epochs: 1
  minibatches: 1
  min_reward_spread: 0.1
  lam: 0.95
  value_coef: 0.1
  value_learning_rate: 0.001
  centre_groups: true
