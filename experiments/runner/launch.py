"""Runs a command's job as a Hydra app, alone or in a sweep."""

import os
import sys
from collections.abc import Sequence
from functools import wraps
from pathlib import Path

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig

from imrag.errors import ConfigError, ImragError
from imrag.loading.compose import for_hydra, hydra_errors, prepare_hydra, resolved
from imrag.loading.overrides import folder_name, separate
from imrag.loading.saved_runs import saved_config
from imrag.runtime import ranks
from imrag.runtime.runs import Config, Job

from .summary import show_run
from .sweep import CALLBACK, Task, run_sweep


def launch(command: str, job: Task, arguments: Sequence[str]) -> None:
    flags, overrides = separate(arguments)
    sweep = "--multirun" in flags or "-m" in flags
    if sweep and command in ("ask", "serve", "prefetch", "export"):
        raise ConfigError(f"imrag {command} has no --multirun")
    if not sweep and any(override.startswith("systems=") for override in overrides):
        raise ConfigError("systems= names several jobs; add --multirun")
    if ranks.launched() and (sweep or command not in ("train", "eval")):
        raise ConfigError("accelerate launch runs one imrag train or eval; a sweep takes hydra/launcher=ray or slurm")
    argv, full_errors = sys.argv, os.environ.get("HYDRA_FULL_ERROR")
    prepare_hydra(for_help=not {"--help", "-h", "--hydra-help"}.isdisjoint(flags))
    overrides = for_hydra(command, overrides, sweep=sweep)
    sys.argv = [f"imrag {command}", *flags, *overrides]
    # Hydra would print a traceback and exit; this makes it raise, and the command words the error.
    os.environ["HYDRA_FULL_ERROR"] = "1"
    try:
        with hydra_errors():
            _run_app(command, job, overrides, sweep=sweep)
    finally:
        sys.argv = argv
        if full_errors is None:
            del os.environ["HYDRA_FULL_ERROR"]


def _run_app(config_name: str, job: Task, overrides: Sequence[str], *, sweep: bool) -> None:
    app = hydra.main("pkg://imrag.conf", config_name, version_base="1.3")
    if sweep:
        sys.argv.append(CALLBACK)
        run_sweep(app, job, overrides)
        return
    failures: list[Exception] = []

    @wraps(job)
    def alone(composed: DictConfig) -> None:
        # Hydra adds a line that names a failed job, which only a sweep needs.
        try:
            with ranks.process_group(composed.device):
                run = job(composed)
            if run and ranks.is_main():
                show_run(run)
        except (ImragError, OSError) as error:
            failures.append(error)

    app(alone)()
    if failures:
        raise failures[0]


def _trained_loop(config: Config, overrides: Sequence[str]) -> Config:
    """Beside a baseline, `agent=im_rag` means the loop that the run was trained in, not the default one."""
    saved = saved_config(config["run"], trust=config["trust_run"])["agent"]
    if saved["_target_"] != config["agent"]["_target_"]:
        return {}
    named = {override.lstrip("+").partition("=")[0] for override in overrides}
    return {key: value for key, value in saved.items() if f"agent.{key}" not in named}


def job_config(command: str, composed: DictConfig) -> tuple[Config, Job | None]:
    """Returns the running job's config, with its `out` folder, and its place in a sweep."""
    config, now = resolved(composed), HydraConfig.get()
    if config["run"] is not None and "agent=im_rag" in now.overrides.task:
        config["agent"] |= _trained_loop(config, now.overrides.task)
    name = folder_name(now.overrides.task)
    if now.mode is not RunMode.MULTIRUN:
        config["out"] = config["out"] or str(Path("runs") / (name if command == "train" else f"eval+{name}"))
        return config, None
    config["out"] = str(Path(now.sweep.dir) / name)
    overrides = [f"run={config['run']}" if text.startswith("saved=") else text for text in now.overrides.task]
    return config, Job(number=int(now.job.num), overrides=overrides)
