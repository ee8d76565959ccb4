"""`imrag eval` runs the evaluation stage alone."""

import os
from collections.abc import Sequence
from typing import cast

import hydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf

from imrag.errors import ConfigError
from imrag.loading.saved_runs import skipped_stages, trained_weights
from imrag.reporting.caveats import inherit
from imrag.runtime import ranks
from imrag.runtime.files import write_json
from imrag.runtime.hub import run_folder
from imrag.runtime.runs import Config, Run

from ..runner.launch import job_config, launch
from ..runner.recipe import run_recipe


def main(arguments: Sequence[str]) -> None:
    launch("eval", _evaluate, arguments)


def _evaluate(composed: DictConfig) -> Run:
    config, job = job_config("eval", composed)
    skipped = _skipped(config)
    config["stages"] = {"eval": config["stages"]["eval"]}
    weights = trained_weights(config, skipped)
    run = run_recipe("eval", config, weights, job)
    if ranks.is_main():
        inherit(run, (trained.path.parent for trained in weights))
        for stage in (trained.path.parent for trained in weights if trained.path.parent.name == "ppo"):
            write_json(run.folder / "trained_by.json", {"ppo": os.path.relpath(stage.resolve(), run.folder.resolve())})
    return run


def _skipped(config: Config) -> list[str]:
    """Returns the stages whose weights are to be left out."""
    choices = HydraConfig.get().runtime.choices
    ablation, stages = choices.get("ablation"), config["stages"]
    alone = hydra.compose("eval", [f"ablation={ablation}"]) if ablation else None
    if choices.get("experiment"):
        # An experiment also sets training stages, which mean nothing here.
        stages = cast(Config, OmegaConf.to_container(alone.stages)) if alone else {}
    names = [name for name in stages if name != "eval"]
    trained = [] if config["run"] is None else Run(run_folder(config["run"])).training_stages()
    # One that turns off a stage because it changes the agent, as one_round does, needs no training to show.
    if names and set(names).isdisjoint(trained) and not (alone and alone.agent != hydra.compose("eval").agent):
        change = f"ablation={ablation}" if ablation else f"stages.{names[0]}"
        lacking = f"run={config['run']} has no stage '{names[0]}'" if config["run"] else "no run=DIR is given"
        groups = "".join(f" {group}={choices[group]}" for group in ("experiment", "ablation") if choices.get(group))
        raise ConfigError(
            f"{change} changes training, but `imrag eval` trains nothing and {lacking}; use `imrag train{groups}`"
        )
    return skipped_stages(stages)
