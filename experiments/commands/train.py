"""`imrag train` runs a recipe's stages."""

from collections.abc import Sequence

from omegaconf import DictConfig

from imrag.loading.overrides import separate
from imrag.loading.saved_runs import trained_weights
from imrag.runtime import ranks
from imrag.runtime.runs import INCIDENTAL_KEYS, Run

from ..runner.earlier_runs import earlier_config
from ..runner.launch import job_config, launch
from ..runner.recipe import run_recipe
from ..runner.summary import show_run

_DEFAULT_RECIPE = "experiment=multihop_cpu"


def main(arguments: Sequence[str]) -> None:
    flags, overrides = separate(arguments)
    if not flags and (config := earlier_config(overrides)):
        with ranks.process_group(config["device"]):
            run = run_recipe("train", config, trained_weights(config))
        return show_run(run) if ranks.is_main() else None
    keys = {override.lstrip("+").partition("=")[0] for override in overrides}
    chooses_nothing = all(key in (*INCIDENTAL_KEYS, "seed") or key.startswith("data.") for key in keys)
    implied = [_DEFAULT_RECIPE] if chooses_nothing else []
    goes_on = any(f"experiment={name}" in overrides for name in ("own_answers", "own_documents"))
    if goes_on and {"run", "agent", "questioner", "questioner.model"}.isdisjoint(keys):
        implied = ["run=pretrained"]
    return launch("train", _train, [*implied, *arguments])


def _train(composed: DictConfig) -> Run:
    config, job = job_config("train", composed)
    return run_recipe("train", config, trained_weights(config), job)
