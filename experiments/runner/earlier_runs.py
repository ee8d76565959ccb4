"""Resumes a run of an earlier release from its saved config, since the recipe that composed it may have changed."""

from collections.abc import Sequence
from importlib import resources
from pathlib import Path

import yaml
from omegaconf import OmegaConf

from imrag.errors import RunError
from imrag.loading.components import resolve_paths, with_defaults
from imrag.loading.overrides import values_of
from imrag.loading.saved_runs import incidental_defaults
from imrag.runtime import progress
from imrag.runtime.runs import INCIDENTAL_KEYS, Config, Run, flatten


def earlier_config(overrides: Sequence[str]) -> Config | None:
    """Returns the config of the run that `out` names, if that is an earlier release's and the overrides agree."""
    given = {key.lstrip("+"): value for key, _, value in (override.partition("=") for override in overrides)}
    if "out" not in given:
        return None
    run = Run(Path(values_of("out", given["out"], sweep=False)[0]).expanduser())
    if not run.keeps_stage_keys() or run.command() != "train":
        return None
    incidental = {key: value for key, value in incidental_defaults().items() if key in INCIDENTAL_KEYS}
    incidental |= {key: yaml.safe_load(given[key]) for key in INCIDENTAL_KEYS if key in given}
    config = with_defaults(run.config(trust=incidental["trust_run"])) | incidental | {"out": str(run.folder)}
    saved = dict(flatten(config))
    for key, value in given.items():
        if key not in INCIDENTAL_KEYS and not _agrees(key, value, saved):
            raise RunError(
                f"out={run.folder} holds a run with other settings than {key}={value}; choose another folder"
            )
    progress.note(f"{run.folder} is from an earlier release, and goes on with the settings in its config.yaml")
    resolve_paths(config)
    return dict(config)


def _agrees(key: str, value: str, saved: Config) -> bool:
    """A key or an option that no longer exists cannot be compared."""
    if (option := resources.files("imrag.conf") / key / f"{value}.yaml").is_file():
        node = yaml.safe_load(option.read_text("utf-8"))
        return "_target_" not in node.get(key, node) or node.get(key, node)["_target_"] == saved.get(f"{key}._target_")
    if key not in saved or isinstance(saved[key], str):
        return key not in saved or saved[key] in (value.strip("'\""), str(Path(value).expanduser().resolve()))
    return bool(saved[key] == OmegaConf.from_dotlist([f"value={value}"]).value)
