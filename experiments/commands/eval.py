"""`imrag eval` runs the evaluation stage alone."""

from collections.abc import Sequence

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from imrag.runtime.runs import Run

from ..runner.launch import job_config, launch
from ..runner.recipe import run_recipe
from ..runner.saved_runs import skipped_stages, trained_weights


def main(arguments: Sequence[str]) -> None:
    launch("eval", _evaluate, arguments)


def _evaluate(composed: DictConfig) -> Run:
    config, job = job_config("eval", composed)
    # An experiment also sets training stages, which mean nothing here.
    skipped = [] if HydraConfig.get().runtime.choices.get("experiment") else skipped_stages(config)
    config["stages"] = {"eval": config["stages"]["eval"]}
    return run_recipe("eval", config, trained_weights(config, skipped), job)
