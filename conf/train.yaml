defaults:
  - common
  - _self_
  - data: hotpotqa
  - corpus: pooled
  - questioner: notes
  - answerer: plain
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
  after_warmup:
    _target_: imrag.experiments.stages.evaluate.Evaluate
    after: [warmup]
    enabled: false
  ppo:
    _target_: imrag.experiments.stages.reinforce.Reinforce
    after: [warmup, after_warmup]
    enabled: true
  refiner:
    _target_: imrag.experiments.stages.refiner.TrainRefiner
    after: [ppo]
    enabled: true
  answerer:
    _target_: imrag.experiments.stages.answerer.TuneAnswerer
    after: [ppo, refiner]
    enabled: true
  eval:
    _target_: imrag.experiments.stages.evaluate.Evaluate
    enabled: true

hydra:
  help:
    header: |
      imrag train [KEY=VALUE ...]

      Runs a recipe's stages, by default those of experiment=multihop_cpu. The same command again resumes.
      Skip a stage with stages.NAME.enabled=false.

        imrag train experiment=demo
        imrag train experiment=own_answers run=pretrained data.train=pairs.csv index=notes-index
        imrag train experiment=demo ablation=full,no_ppo seed=0,1,2 out=runs/sweep --multirun

      Recipes, chosen as experiment=NAME, with their times on a laptop unless they name a GPU:
      ${imrag.recipes:}
