"""`imrag train` runs a recipe's stages."""

from collections.abc import Sequence

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from imrag.errors import ConfigError
from imrag.runtime.runs import INCIDENTAL_KEYS, Run

from ..runner.launch import job_config, launch
from ..runner.overrides import separate
from ..runner.recipe import run_recipe
from ..runner.saved_runs import trained_weights

_DEFAULT_RECIPE = "experiment=multihop_cpu"


def main(arguments: Sequence[str]) -> None:
    keys = (override.lstrip("+").partition("=")[0] for override in separate(arguments)[1])
    chooses_nothing = all(key in (*INCIDENTAL_KEYS, "seed") or key.startswith("data.") for key in keys)
    launch("train", _train, [*[_DEFAULT_RECIPE] * chooses_nothing, *arguments])


def _train(composed: DictConfig) -> Run:
    config, job = job_config("train", composed)
    experiment = HydraConfig.get().runtime.choices.get("experiment")
    if config["run"] is None and experiment in ("own_answers", "own_questions"):
        raise ConfigError(f"experiment={experiment} goes on from a trained agent: add run=DIR")
    return run_recipe("train", config, trained_weights(config), job)
