"""`imrag eval` runs the evaluation stage alone."""

from collections.abc import Sequence
from typing import cast

import hydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf

from imrag.errors import ConfigError
from imrag.runtime.runs import Config, Run

from ..runner.launch import job_config, launch
from ..runner.recipe import run_recipe
from ..runner.saved_runs import skipped_stages, trained_weights


def main(arguments: Sequence[str]) -> None:
    launch("eval", _evaluate, arguments)


def _evaluate(composed: DictConfig) -> Run:
    config, job = job_config("eval", composed)
    choices = HydraConfig.get().runtime.choices
    if experiment := choices.get("experiment"):
        skipped = _skipped_by(choices.get("ablation"), experiment, trained=config["run"] is not None)
    else:
        skipped = skipped_stages(config["stages"])
    config["stages"] = {"eval": config["stages"]["eval"]}
    return run_recipe("eval", config, trained_weights(config, skipped), job)


def _skipped_by(ablation: str | None, experiment: str, *, trained: bool) -> list[str]:
    """An experiment also sets training stages, which mean nothing here. So the ablation is composed without it."""
    if ablation is None:
        return []
    alone = hydra.compose("eval", [f"ablation={ablation}"])
    stages = cast(Config, OmegaConf.to_container(alone.stages))
    # One that turns off a stage because it changes the agent, as one_round does, needs no training to show.
    if not trained and len(stages) > 1 and alone.agent == hydra.compose("eval").agent:
        raise ConfigError(
            f"ablation={ablation} changes training, and `imrag eval` trains nothing; "
            f"use `imrag train experiment={experiment} ablation={ablation}`"
        )
    return skipped_stages(stages)
