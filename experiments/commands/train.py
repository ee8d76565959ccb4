"""`imrag train` runs a recipe's stages."""

from collections.abc import Sequence

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from imrag.errors import ConfigError
from imrag.runtime.runs import Run

from ..runner.launch import job_config, launch
from ..runner.recipe import run_recipe
from ..runner.saved_runs import trained_weights


def main(arguments: Sequence[str]) -> None:
    launch("train", _train, arguments)


def _train(composed: DictConfig) -> Run:
    config, job = job_config("train", composed)
    experiment = HydraConfig.get().runtime.choices.get("experiment")
    if config["run"] is None and experiment in ("own_answers", "own_questions"):
        raise ConfigError(f"experiment={experiment} goes on from a trained agent: add run=DIR")
    return run_recipe("train", config, trained_weights(config), job)
