"""Reads the config nodes that name components, and checks each against its component's signature."""

import difflib
import inspect
import pkgutil
from collections.abc import Callable, Iterator, Mapping
from dataclasses import MISSING, fields, is_dataclass
from pathlib import Path
from typing import Any

from pydantic import PydanticSchemaGenerationError, TypeAdapter, ValidationError

from imrag.data import beir
from imrag.errors import ConfigError
from imrag.index.questions import sources_of
from imrag.runtime.addresses import is_served
from imrag.runtime.runs import Config, flatten, own_targets

SHARED = ("data", "corpus", "retriever", "refiner", "questioner", "answerer")
SUPPLIED = frozenset({*SHARED, "models", "cache", "index"})
"""The arguments that the runner gives to a component that names them."""


def target_of(key: str, node: Config) -> Callable[..., Any]:
    if not isinstance(node, dict) or "_target_" not in node:
        raise ConfigError(f"{key} must name a component with _target_")
    try:
        target: Callable[..., Any] = pkgutil.resolve_name(node["_target_"])
    except (AttributeError, ImportError, TypeError, ValueError) as error:
        raise ConfigError(f"{key}._target_: cannot import '{node['_target_']}'") from error
    return target


def parameters_of(key: str, node: Config) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(target_of(key, node), eval_str=True).parameters


def defaults_of(target: Any) -> Config:
    """Returns the default of each key that a config can set. They stand in the component's signature alone."""
    defaults = {name: parameter.default for name, parameter in inspect.signature(target).parameters.items()}
    for each in fields(target) if is_dataclass(target) else ():
        if each.init and each.default_factory is not MISSING:
            defaults[each.name] = each.default_factory()
    plain = (str, int, float, dict, list, type(None))
    return {name: value for name, value in defaults.items() if name not in SUPPLIED and isinstance(value, plain)}


def with_defaults(node: Any) -> Any:
    """Adds the keys that each of our components in a config leaves out."""
    if not isinstance(node, dict):
        return node
    node = {key: with_defaults(value) for key, value in node.items()}
    if node.get("_target_") not in list(own_targets()):
        return node
    return {"_target_": None} | defaults_of(target_of("", node)) | node


def checked(key: str, value: Any, annotation: Any) -> Any:
    if annotation is inspect.Parameter.empty:
        return value
    try:
        return TypeAdapter(annotation).validate_python(value, strict=True)
    except PydanticSchemaGenerationError:
        return value
    except ValidationError as error:
        reason = error.errors()[0]["msg"]
        raise ConfigError(f"{key}={value}: {reason[0].lower()}{reason[1:]}") from error


def arguments(key: str, node: Config) -> Config:
    """Returns the node's settings, checked."""
    parameters = parameters_of(key, node)
    open_ended = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    settings = {name: value for name, value in node.items() if name != "_target_"}
    for name, value in settings.items():
        if name in parameters:
            settings[name] = checked(f"{key}.{name}", value, parameters[name].annotation)
        elif not open_ended:
            close = difflib.get_close_matches(name, parameters, n=1)
            raise ConfigError(f"unknown key {key}.{name}" + (f"; did you mean {key}.{close[0]}?" if close else ""))
    for name, parameter in parameters.items():
        variadic = parameter.kind in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
        if parameter.default is parameter.empty and not variadic and name not in settings and name not in SUPPLIED:
            raise ConfigError(f"{key}.{name} must be set")
    return settings


def validate_component(key: str, node: Config) -> None:
    target_of(key, node)
    for inner_key, inner in components_in(key, node):
        arguments(inner_key, inner)


def components_in(key: str, node: Any) -> Iterator[tuple[str, Config]]:
    """Yields the node if it names a component, and every component inside it."""
    if isinstance(node, dict) and not is_absent(node):
        if "_target_" in node:
            yield key, node
        for name, inner in node.items():
            yield from components_in(f"{key}.{name}", inner)


def local_models(node: Config) -> dict[str, str]:
    """Returns each Hub name or folder in the node, under its dotted key."""
    leaves = dict(flatten(node))
    named = {key: value for key, value in leaves.items() if key.endswith(".model") and value}
    return {key: value for key, value in named.items() if not leaves.get(f"{key.removesuffix('model')}url")}


def resolve_paths(config: Config) -> None:
    """Make local paths absolute, so that a saved config finds its files from any working directory."""
    if isinstance(data := config.get("data"), dict) and len(files := _training_files(data)) > 1:
        data["train"] = [str(path.resolve()) if (path := Path(file).expanduser()).is_file() else file for file in files]
    paths = [(config.get("data"), key) for key in ("train", "eval", "aliases", "derivations")]
    paths += [(config.get("corpus"), "path"), (config, "index")]
    paths += [(node, "model") for _, node in components_in("", config) if not is_served(node)]
    for node, key in paths:
        if isinstance(node, dict) and isinstance(node.get(key), str):
            path = Path(node[key]).expanduser()
            # A folder called "train" does not stand for the Hub's split of that name.
            is_questions = path.is_file() or (path.is_dir() and beir.folder_of(path) is not None)
            if {"model": path.is_dir(), "train": is_questions, "eval": is_questions}.get(key, path.exists()):
                node[key] = str(path.resolve())


def _training_files(data: Config) -> list[str]:
    train = data.get("train")
    return [str(file) for file in sources_of(train)] if isinstance(train, str | list) else []


def is_absent(node: Config) -> bool:
    return isinstance(node, dict) and node.get("_target_", "") is None
