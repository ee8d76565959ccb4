"""The commands that take overrides, as Hydra apps."""

import difflib
import logging
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import Any, cast

import hydra
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from imrag import ranks
from imrag.errors import ConfigError, ImragError, first_line
from imrag.runs import Config, Job, Run

from .overrides import folder_name, quote_paths, separate, values_of

# A run is made of these; any other key at the top is a mistake that would otherwise be ignored.
_OWN_KEYS = ("out", "cache", "seed", "stages", "index", "run", "checkpoint", "trust_run", "check")
_PLUGIN = re.compile(r"hydra/launcher/(ray|submitit_slurm|submitit_local)")

Task = Callable[[DictConfig], Run | None]


def launch(command: str, arguments: Sequence[str]) -> None:
    quieten_libraries()
    job, arguments = _job_of(command, arguments)
    flags, overrides = separate(arguments)
    sweep = "--multirun" in flags or "-m" in flags
    if sweep and command in ("ask", "serve", "prefetch"):
        raise ConfigError(f"imrag {command} has no --multirun")
    if ranks.launched() and (sweep or command not in ("train", "eval")):
        raise ConfigError("accelerate launch runs one imrag train or eval; a sweep takes hydra/launcher=ray or slurm")
    argv, full_errors = sys.argv, os.environ.get("HYDRA_FULL_ERROR")
    sys.argv = [f"imrag {command}", *flags, *_for_hydra(command, overrides, sweep=sweep)]
    # Hydra would print a traceback and exit; this makes it raise, and the command words the error.
    os.environ["HYDRA_FULL_ERROR"] = "1"
    try:
        with _worded():
            _run_app(command, job, sweep=sweep)
    finally:
        sys.argv = argv
        if full_errors is None:
            del os.environ["HYDRA_FULL_ERROR"]


@contextmanager
def composed_for(command: str, overrides: Sequence[str]) -> Iterator[DictConfig]:
    """The command's config, for a caller in Python, which may be a Hydra app itself."""
    outer = GlobalHydra.instance().hydra
    GlobalHydra.instance().clear()
    try:
        with _worded(), hydra.initialize_config_module("imrag.conf", version_base="1.3"):
            yield hydra.compose(command, _for_hydra(command, overrides, sweep=False))
    finally:
        GlobalHydra.instance().hydra = outer


@contextmanager
def _worded() -> Iterator[None]:
    try:
        yield
    except (HydraException, OmegaConfBaseException) as error:
        raise ConfigError(_explain(error)) from error


def _job_of(command: str, arguments: Sequence[str]) -> tuple[Task, Sequence[str]]:
    """The job, and the arguments less its positional ones."""
    if command == "index":
        from .indexing import index_job

        return index_job(arguments)
    if command == "ask":
        from .asking import ask_job

        return ask_job(arguments)
    if command == "prefetch":
        from .prefetch import prefetch

        return prefetch, arguments
    if command == "serve":
        from .serving import serve

        return serve, arguments
    return _train if command == "train" else _evaluate, arguments


def _for_hydra(command: str, overrides: Sequence[str], *, sweep: bool) -> list[str]:
    OmegaConf.register_new_resolver("imrag.parent", lambda out: str(Path(out or "runs").expanduser()), replace=True)
    chosen = overrides if command == "index" else [_choose_saved_run(o, command, overrides, sweep) for o in overrides]
    return [quote_paths(override, sweep=sweep) for override in chosen]


def _run_app(config_name: str, job: Task, *, sweep: bool) -> None:
    app = hydra.main("pkg://imrag.conf", config_name, version_base="1.3")
    if sweep:
        from .sweep import CALLBACK, run_sweep

        sys.argv.append(CALLBACK)
        run_sweep(app, job)
        return
    failures: list[Exception] = []

    @wraps(job)
    def alone(composed: DictConfig) -> None:
        # Hydra adds a line that names a failed job, which only a sweep needs.
        try:
            with ranks.together(composed.device):
                run = job(composed)
            if run and ranks.is_first():
                from .summary import show_run

                show_run(run)
        except (ImragError, OSError) as error:
            failures.append(error)

    app(alone)()
    if failures:
        raise failures[0]


def _choose_saved_run(override: str, command: str, overrides: Sequence[str], sweep: bool) -> str:
    key, _, value = override.partition("=")
    if key != "run" or value == "null":
        return override
    from .saved_runs import register

    trust = any(other.lower() == "trust_run=true" for other in overrides)
    return "saved=" + ",".join(
        register(path, trust=trust, agent_only=command == "train") for path in values_of(key, value, sweep=sweep)
    )


def quieten_libraries() -> None:
    """Their advice is about models, not about the run, and it would bury our own lines. The user's settings win."""
    for name, value in [
        ("TRANSFORMERS_VERBOSITY", "error"),
        ("HF_HUB_VERBOSITY", "error"),
        ("DATASETS_VERBOSITY", "error"),
        ("HF_HUB_DISABLE_TELEMETRY", "1"),
    ]:
        os.environ.setdefault(name, value)
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
        os.environ.setdefault("HF_DATASETS_DISABLE_PROGRESS_BARS", "1")
    logging.getLogger("hydra.utils").disabled = True


def _explain(error: BaseException) -> str:
    if not str(error) and error.__cause__ is not None:
        return _explain(error.__cause__)
    message = first_line(error)
    if isinstance(error, MissingConfigException) and (plugin := _PLUGIN.fullmatch(error.missing_cfg_file or "")):
        return f"this launcher is an extra: pip install 'imrag[{'ray' if plugin[1] == 'ray' else 'slurm'}]'"
    if isinstance(error, MissingConfigException) and error.options:
        group, _, choice = (error.missing_cfg_file or "").rpartition("/")
        return f"unknown {group} '{choice}'; choose from: {', '.join(error.options)}"
    if isinstance(error, MissingMandatoryValue):
        return f"{error.full_key} must be set"
    if isinstance(error, OverrideParseException):
        return f"cannot read {error.override}; a value with brackets, commas or spaces goes in quotes: \"KEY='VALUE'\""
    if match := re.match(r"Ambiguous value for argument '(.*)'$", message):
        return f"{match[1]} holds several values; add --multirun to run each"
    if match := re.match(r"Could not override '([^']+)'\.$", message):
        known = getattr(error.__cause__, "parent_node", None) or {}
        head, _, last = match[1].rpartition(".")
        close = difflib.get_close_matches(last, [str(key) for key in known], n=1)
        return f"unknown key {match[1]}" + (f"; did you mean {head}{'.' * bool(head)}{close[0]}?" if close else "")
    return " ".join(line.strip() for line in str(error).splitlines()[:2] if "hydra.cc" not in line)


def resolved(composed: DictConfig, also: Sequence[str] = ()) -> Config:
    from .parts import GROUPS, HARDWARE, resolve_paths

    config = cast(dict[str, Any], OmegaConf.to_container(composed, resolve=True, throw_on_missing=True))
    if unknown := [key for key in config if key not in (*GROUPS, *HARDWARE, *_OWN_KEYS, *also)]:
        raise ConfigError(f"unknown key {unknown[0]}")
    resolve_paths(config)
    return config


def _resolve(composed: DictConfig, command: str) -> Config:
    config, job = resolved(composed), HydraConfig.get()
    name = folder_name(job.overrides.task)
    if job.mode is RunMode.MULTIRUN:
        config["out"] = str(Path(job.sweep.dir) / name)
    elif not config["out"]:
        config["out"] = str(Path("runs") / (name if command == "train" else f"eval+{name}"))
    return config


def _job(config: Config) -> Job | None:
    now = HydraConfig.get()
    if now.mode is not RunMode.MULTIRUN:
        return None
    overrides = [f"run={config['run']}" if text.startswith("saved=") else text for text in now.overrides.task]
    return Job(number=int(now.job.num), overrides=overrides)


def _train(composed: DictConfig) -> Run:
    from .recipe import run_recipe
    from .saved_runs import trained_weights

    config = _resolve(composed, "train")
    if config["run"] is None and HydraConfig.get().runtime.choices.get("experiment") == "own_answers":
        raise ConfigError("experiment=own_answers goes on from a trained agent: add run=DIR")
    return run_recipe("train", config, trained_weights(config), _job(config))


def _evaluate(composed: DictConfig) -> Run:
    from .recipe import run_recipe
    from .saved_runs import skipped_stages, trained_weights

    config = _resolve(composed, "eval")
    # An experiment also sets training stages, which mean nothing here.
    skipped = [] if HydraConfig.get().runtime.choices.get("experiment") else skipped_stages(config)
    config["stages"] = {"eval": config["stages"]["eval"]}
    return run_recipe("eval", config, trained_weights(config, skipped), _job(config))
