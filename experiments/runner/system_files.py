"""`systems=FILE` sweeps over named sets of overrides, which Hydra's product of single keys cannot express."""

import re
import shlex
from collections.abc import Sequence
from importlib import resources
from pathlib import Path
from typing import Any, cast

import hydra
import yaml
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf

from imrag.errors import ConfigError, first_line
from imrag.loading.compose import for_hydra, hydra_errors
from imrag.loading.overrides import separate
from imrag.reporting.systems import SYSTEM, VERSUS

Systems = dict[str, list[str]]

_NAME = re.compile(rf"[\w.+-]+({VERSUS}[\w.+-]+)?")


def expand(overrides: Sequence[str]) -> tuple[list[str], Systems]:
    """Replaces `systems=` with a sweep over the names in its file, or over those of them that `only=` lists."""
    given = dict(override.partition("=")[::2] for override in overrides)
    if "systems" not in given:
        return list(overrides), {}
    systems = _read(given["systems"])
    names = {name.partition(VERSUS)[0]: name for name in systems}
    wanted = given["only"].split(",") if "only" in given else list(names)
    if unknown := [name for name in wanted if name not in names]:
        raise ConfigError(f"only={unknown[0]}: systems={given['systems']} has {', '.join(names)}")
    sweep = f"{SYSTEM}=" + ",".join(f"'{names[name]}'" for name in wanted)
    return [*(override for override in overrides if _key(override) not in ("systems", "only")), sweep], systems


def _read(source: str) -> Systems:
    files = resources.files("imrag.conf").joinpath("systems").iterdir()
    ours = {file.name.removesuffix(".yaml"): file for file in files}
    path = ours.get(source) or Path(source).expanduser()
    if not path.is_file():
        raise ConfigError(f"systems={source} is not a file, nor one of: {', '.join(sorted(ours))}")
    try:
        # OmegaConf refuses a name that is given twice, of which PyYAML would keep the last.
        rows = OmegaConf.to_container(OmegaConf.create(path.read_text(encoding="utf-8-sig")))
    except (AssertionError, ValueError, yaml.YAMLError) as error:
        raise ConfigError(f"{source} is not a YAML mapping: {' '.join(str(error).split())}") from error
    if not isinstance(rows, dict) or not rows:
        raise ConfigError(f"{source}: expected a line for each system, as in `hyde vs rag: agent=rag retriever=hyde`")
    names = [str(name).partition(VERSUS)[0] for name in rows]
    return {str(name): _overrides(f"{source}: {name!s}", str(name), text, names) for name, text in rows.items()}


def _overrides(where: str, name: str, text: Any, names: list[str]) -> list[str]:
    own, _, baseline = name.partition(VERSUS)
    if not _NAME.fullmatch(name) or names.count(own) > 1:
        raise ConfigError(f"{where}: write NAME or NAME vs BASELINE, with a NAME of one word that no other line has")
    if baseline and (baseline == own or baseline not in names):
        raise ConfigError(f"{where}: no other line is called {baseline}")
    if not isinstance(text, str | None):
        raise ConfigError(f"{where}: write its overrides as on the command line")
    try:
        flags, overrides = separate(shlex.split(text or ""))
    except (ConfigError, ValueError) as error:
        raise ConfigError(f"{where}: {first_line(error)}") from error
    if refused := flags + [override for override in overrides if _key(override).startswith(("out", "hydra"))]:
        raise ConfigError(f"{where}: {refused[0]} belongs on the command line")
    return overrides


def _key(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def with_own_overrides(composed: DictConfig, systems: Systems) -> DictConfig:
    """Composes the running job again. Its system's overrides win, and a group that they replace loses its keys."""
    now = HydraConfig.get()
    command, shared = str(now.job.config_name), cast(list[str], OmegaConf.to_container(now.overrides.task))
    trust = [override for override in shared if _key(override) == "trust_run"]
    own = for_hydra(command, [*trust, *systems[composed.system]], sweep=False)
    replaced = {*map(_key, own)} & {*map(_key, shared)} | {_key(SYSTEM)}
    kept = [override for override in shared if replaced.isdisjoint((_key(override), _key(override).split(".")[0]))]
    with hydra_errors():
        return hydra.compose(command, [*kept, *own])
