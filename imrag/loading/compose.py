"""Composes a command's config from its overrides, and explains Hydra's errors in one line."""

import difflib
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from importlib import resources
from pathlib import Path
from typing import Any, cast

import hydra
from hydra._internal.core_plugins import importlib_resources_config_source as packaged
from hydra._internal.sources_registry import SourcesRegistry
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.plugins import Plugins
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from hydra.plugins.config_source import ConfigResult
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from imrag.errors import ConfigError, first_line
from imrag.loading.components import resolve_paths, with_defaults
from imrag.loading.overrides import adding_or_setting, literal, quote_paths, slug, values_of
from imrag.loading.parts import GROUPS, HARDWARE
from imrag.loading.saved_runs import AGENT_GROUPS, CARRIED_KEYS, default_cache, saved_config
from imrag.runtime.files import digest
from imrag.runtime.hub import run_folder
from imrag.runtime.runs import Config, is_local_path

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
_asks_for_help = ContextVar("asks_for_help", default=False)
_PLUGIN = re.compile(r"hydra/launcher/(ray|submitit_slurm|submitit_local)")


class ImportlibResourcesConfigSource(packaged.ImportlibResourcesConfigSource):
    """Gives each component in our configs the defaults of its signature. Hydra knows a source by its class's name."""

    def load_config(self, config_path: str) -> ConfigResult:
        result = super().load_config(config_path)
        if self.path == "imrag.conf" and not _asks_for_help.get():
            result.config = OmegaConf.create(with_defaults(OmegaConf.to_container(result.config)))
        return result


def prepare_hydra(*, for_help: bool = False) -> None:
    """Help shows no defaults, and so need not wait for the components to be imported."""
    _asks_for_help.set(for_help)
    Plugins.instance()
    SourcesRegistry.instance().types["pkg"] = ImportlibResourcesConfigSource
    OmegaConf.register_new_resolver("imrag.parent", lambda out: str(Path(out or "runs").expanduser()), replace=True)
    OmegaConf.register_new_resolver("imrag.cache", default_cache, replace=True)
    OmegaConf.register_new_resolver("imrag.recipes", _recipes_for_help, replace=True)


def recipes() -> dict[str, str]:
    """Returns each recipe's purpose and cost, which are the first comment of its file."""
    files = sorted((resources.files("imrag.conf") / "experiment").iterdir(), key=lambda file: file.name)
    return {file.name.removesuffix(".yaml"): file.read_text("utf-8").splitlines()[1][2:] for file in files}


def _recipes_for_help() -> str:
    return "\n".join(f"  {name:<18} {purpose}" for name, purpose in recipes().items())


@contextmanager
def composed_for(command: str, overrides: Sequence[str]) -> Iterator[DictConfig]:
    """Yields the command's config, for a caller in Python, which may be a Hydra app itself."""
    prepare_hydra()
    outer = GlobalHydra.instance().hydra
    GlobalHydra.instance().clear()
    try:
        with hydra_errors(), hydra.initialize_config_module("imrag.conf", version_base="1.3"):
            yield hydra.compose(command, for_hydra(command, overrides, sweep=False))
    finally:
        GlobalHydra.instance().hydra = outer


@contextmanager
def hydra_errors() -> Iterator[None]:
    try:
        yield
    except (HydraException, OmegaConfBaseException) as error:
        raise ConfigError(_explain(error)) from error


def for_hydra(command: str, overrides: Sequence[str], *, sweep: bool) -> list[str]:
    if command in ("ask", "serve") and not any(override.startswith("run=") for override in overrides):
        overrides = ["run=pretrained", *overrides]
    chosen = overrides if command == "index" else [_choose_saved_run(o, command, overrides, sweep) for o in overrides]
    keys = (*GROUPS, *HARDWARE, *_OWN_KEYS, "passage_length", "shard_size", "host", "port")
    return [quote_paths(adding_or_setting(override), sweep=sweep, keys=keys) for override in chosen]


def _choose_saved_run(override: str, command: str, overrides: Sequence[str], sweep: bool) -> str:
    key, _, value = override.partition("=")
    if key != "run" or value == "null":
        return override
    trust = any(other.lower() == "trust_run=true" for other in overrides)
    return "saved=" + ",".join(
        _register(path, trust=trust, agent_only=command == "train") for path in values_of(key, value, sweep=sweep)
    )


def _register(path: str, *, trust: bool, agent_only: bool = False) -> str:
    """Offer a run to Hydra as an option of the group `saved`, and return the option's name.

    Each of its components becomes an option of that component's group. So `refiner=none` replaces the saved Refiner,
    `agent.max_rounds=2` changes one saved value, and sweeps and `--cfg job` work as usual. A new training takes
    the agent only: its data, rewards and stages are its own recipe's.
    """
    config = _with_literal_paths(saved_config(path, trust=trust))
    name = f"{slug(run_folder(path).resolve().name)}_{digest(path)[:6]}"
    if "url" in config["agent"]:
        # A conversation's model is named under `agent`.
        config["questioner"] |= {key: f"${{oc.select:agent.{key},null}}" for key in ("model", "url")}
    store = ConfigStore.instance()
    groups = AGENT_GROUPS if agent_only else GROUPS
    for group in groups:
        store.store(group=group, name=name, node=config[group])
    defaults = [{f"override /{group}": name} for group in groups]
    node: Config = {"defaults": defaults, "run": literal(path)}
    node |= {} if agent_only else {key: config.get(key) for key in CARRIED_KEYS}
    store.store(group="saved", name=name, node=node, package="_global_")
    return name


def _with_literal_paths(node: Any) -> Any:
    if isinstance(node, dict):
        return {key: _with_literal_paths(value) for key, value in node.items()}
    if isinstance(node, list):
        return list(map(_with_literal_paths, node))
    return literal(node) if is_local_path(node) else node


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
    resolve_paths(config := dict(with_defaults(config)))
    return config
