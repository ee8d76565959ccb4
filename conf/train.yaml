defaults:
  - common
  - _self_
  - data: hotpotqa
  - corpus: pooled
  - questioner: flan_t5_base_lora
  - answerer: flan_t5_base_lora
  # After the Answerer, so that an agent can bring its own.
  - agent: im_rag
  - retriever: bm25
  - refiner: none
  - reward: progress_tracker
  - algorithm: ppo
  - optional agent_stages: ${agent}
  - experiment: null
  # run=DIR selects the agent to go on from here.
  - saved: null
  - ablation: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

index: null
run: null
checkpoint: null
trust_run: false
tracker: null
share_text: false

# Each runs directly after the last of the stages that it names, and `eval` at the end.
stages:
  before_training:
    _target_: imrag.experiments.stages.evaluate.Evaluate
    enabled: false
  warmup:
    _target_: imrag.experiments.stages.warmup.Warmup
    after: [before_training]
    enabled: true
    use_refiner: true
    late_share: 1.0
    variation: 0.25
    epochs: 1.0
    learning_rate: 5.0e-4
    batch_size: 8
    micro_batch_size: null
    save_every: 50
  after_warmup:
    _target_: imrag.experiments.stages.evaluate.Evaluate
    after: [warmup]
    enabled: false
  ppo:
    _target_: imrag.experiments.stages.reinforce.Reinforce
    after: [warmup, after_warmup]
    enabled: true
    use_refiner: true
    stop_at_progress: null
    pay_at_end: false
    validate: true
    seed: null
  refiner:
    _target_: imrag.experiments.stages.refiner.TrainRefiner
    after: [ppo]
    enabled: true
    monologues: null
    rounds: 2
    shortlists: null
    link_dropout: 0.25
    epochs: 1.0
    learning_rate: 5.0e-5
    batch_size: 4
    micro_batch_size: null
    save_every: 50
  answerer:
    _target_: imrag.experiments.stages.answerer.TuneAnswerer
    after: [ppo, refiner]
    enabled: true
    use_refiner: true
    monologues: null
    epochs: 1.0
    learning_rate: 3.0e-4
    batch_size: 8
    micro_batch_size: null
    save_every: 50
  eval:
    _target_: imrag.experiments.stages.evaluate.Evaluate
    enabled: true
    split: eval
    chunk_size: 128

hydra:
  help:
    header: |
      imrag train [KEY=VALUE ...]

      Runs a recipe's stages, by default those of experiment=multihop_cpu. The same command again resumes.
      Skip a stage with stages.NAME.enabled=false.

        imrag train experiment=demo
        imrag train experiment=hotpotqa_cpu out=runs/cpu
        imrag train experiment=own_answers run=runs/cpu data.train=pairs.csv index=notes-index
        imrag train experiment=hotpotqa_cpu ablation=full,no_ppo seed=0,1,2 out=runs/sweep --multirun
