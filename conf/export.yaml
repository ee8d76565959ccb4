defaults:
  - common
  - _self_
  - data: hotpotqa
  - corpus: pooled
  - questioner: notes
  - answerer: plain
  - agent: im_rag
  - retriever: bm25
  - refiner: none
  - reward: none
  - algorithm: ppo
  # RUN selects the saved config here.
  - saved: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

index: null
run: null
checkpoint: null
trust_run: false
monologues: null
private: true
share_text: false

hydra:
  help:
    template: |
      imrag export RUN out=DIR [KEY=VALUE ...]

      Writes each trained role as a transformers or PEFT folder with a model card, and the monologues as a datasets file.

        imrag export runs/mine out=exported
        imrag export runs/mine out=hf://USER/NAME     # pushes that and the run; run=hf://USER/NAME then loads it

      Keys:
        checkpoint=STAGE    the weights as they were after that stage
        monologues=DIR      another evaluation's monologues, such as one on training questions
        private=false       makes a new repository on the Hub public, or pushes to one that is
        share_text=true     includes monologues that quote your own questions or documents
