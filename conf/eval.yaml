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
  - check: none
  - experiment: null
  # run=DIR selects the saved config here.
  - saved: null
  - benchmark: null
  - ablation: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

index: null
run: null
checkpoint: null
trust_run: false
tracker: null
share_text: false

stages:
  eval:
    _target_: imrag.experiments.stages.evaluate.Evaluate

hydra:
  help:
    header: |
      imrag eval [KEY=VALUE ...]

      Evaluates a trained run, or an agent as it is. With run=DIR, overrides change the run's saved config;
      checkpoint=STAGE takes the weights as they were after that stage.

        imrag eval run=pretrained benchmark=2wiki
        imrag eval run=runs/mine data.limit=500
        imrag eval run=runs/mine checkpoint=warmup answerer=none
        imrag eval agent=rag agent.top_k=2 data=hotpotqa_small
