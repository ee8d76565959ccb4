"""Composes a command's config from its overrides, and explains Hydra's errors in one line."""

import difflib
import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import hydra
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from imrag.errors import ConfigError, first_line
from imrag.runtime.runs import Config

from .components import resolve_paths
from .overrides import add_or_set, quote_paths, values_of
from .parts import GROUPS, HARDWARE
from .saved_runs import register

# A run is made of these; any other key at the top is a mistake that would otherwise be ignored.
_OWN_KEYS = (
    "out",
    "cache",
    "seed",
    "stages",
    "index",
    "run",
    "checkpoint",
    "trust_run",
    "check",
    "tracker",
    "share_text",
    "encoding",
)
_PLUGIN = re.compile(r"hydra/launcher/(ray|submitit_slurm|submitit_local)")


@contextmanager
def composed_for(command: str, overrides: Sequence[str]) -> Iterator[DictConfig]:
    """Yields the command's config, for a caller in Python, which may be a Hydra app itself."""
    outer = GlobalHydra.instance().hydra
    GlobalHydra.instance().clear()
    try:
        with hydra_errors(), hydra.initialize_config_module("imrag.conf", version_base="1.3"):
            yield hydra.compose(command, for_hydra(command, overrides, sweep=False))
    finally:
        GlobalHydra.instance().hydra = outer


@contextmanager
def hydra_errors() -> Iterator[None]:
    # Hydra would log a failed import as well as raise it.
    logging.getLogger("hydra.utils").disabled = True
    try:
        yield
    except (HydraException, OmegaConfBaseException) as error:
        raise ConfigError(_explain(error)) from error


def for_hydra(command: str, overrides: Sequence[str], *, sweep: bool) -> list[str]:
    OmegaConf.register_new_resolver("imrag.parent", lambda out: str(Path(out or "runs").expanduser()), replace=True)
    chosen = overrides if command == "index" else [_choose_saved_run(o, command, overrides, sweep) for o in overrides]
    keys = (*GROUPS, *HARDWARE, *_OWN_KEYS, "passage_length", "shard_size", "host", "port")
    return [quote_paths(add_or_set(override), sweep=sweep, keys=keys) for override in chosen]


def _choose_saved_run(override: str, command: str, overrides: Sequence[str], sweep: bool) -> str:
    key, _, value = override.partition("=")
    if key != "run" or value == "null":
        return override
    trust = any(other.lower() == "trust_run=true" for other in overrides)
    return "saved=" + ",".join(
        register(path, trust=trust, agent_only=command == "train") for path in values_of(key, value, sweep=sweep)
    )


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
        close = difflib.get_close_matches(last, [str(key) for key in known if key != last], n=1)
        return f"unknown key {match[1]}" + (f"; did you mean {head}{'.' * bool(head)}{close[0]}?" if close else "")
    return " ".join(line.strip() for line in str(error).splitlines()[:2] if "hydra.cc" not in line)


def resolved(composed: DictConfig, also: Sequence[str] = ()) -> Config:
    config = cast(dict[str, Any], OmegaConf.to_container(composed, resolve=True, throw_on_missing=True))
    if unknown := [key for key in config if key not in (*GROUPS, *HARDWARE, *_OWN_KEYS, *also)]:
        raise ConfigError(f"unknown key {unknown[0]}")
    resolve_paths(config)
    return config
