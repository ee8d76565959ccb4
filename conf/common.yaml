out: null
cache: ${imrag.cache:}
seed: 0
encoding: null
device: auto
precision: auto
dtype: auto
gradient_checkpointing: auto
fsdp: false
continuous_batching: auto
trust_remote_code: false

hydra:
  # A run writes its own config and log lines, so Hydra is told to write nothing.
  output_subdir: null
  run:
    dir: .
  sweep:
    dir: ${imrag.parent:${out}}
    subdir: .
  help:
    footer: |
      Hydra's flags work too: --multirun (out is then the parent folder), --cfg job, --config-dir DIR.
      `--cfg job` prints every key with its value; docs/reference.md explains them.
    template: |
      ${hydra.help.header}
      Common keys:
        out=DIR                  where results go (default: runs/, named after the overrides)
        seed=N
        data.train=, data.eval=  a file of questions, or a Hub split such as validation[:500]
        data.limit=N             evaluate on the first N questions
        data.train_limit=N       train on the first N questions
        encoding=NAME            of data files that are not UTF-8, such as windows-1252
        index=DIR                search what `imrag index` built
        cache=DIR                indexes, finished stages and Refiner scores, shared between runs

      Groups, chosen as GROUP=OPTION:

      $APP_CONFIG_GROUPS
      ${hydra.help.footer}
