defaults:
  - train
  - check: none
  - _self_

hydra:
  help:
    header: |
      imrag prefetch [KEY=VALUE ...]

      Downloads the models and data that `imrag train` or `imrag eval` would need with the same overrides.
      It loads no model, so a login node will do.

        imrag prefetch experiment=paper
        imrag prefetch run=runs/mine check=provenance
