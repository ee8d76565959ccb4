"""Builds one component from its config node, after checking the node against the component's signature."""

import difflib
import inspect
from collections.abc import Callable, Mapping
from typing import Any

from hydra.utils import get_object
from pydantic import PydanticSchemaGenerationError, TypeAdapter, ValidationError

from imrag.errors import ConfigError
from imrag.runs import Config


def target_of(key: str, node: Config) -> Callable[..., Any]:
    if not isinstance(node, dict) or "_target_" not in node:
        raise ConfigError(f"{key} must name a component with _target_")
    try:
        target: Callable[..., Any] = get_object(node["_target_"])
    except (ImportError, ValueError) as error:
        raise ConfigError(f"{key}._target_: cannot import '{node['_target_']}'") from error
    return target


def parameters_of(key: str, node: Config) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(target_of(key, node), eval_str=True).parameters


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


def arguments(key: str, node: Config, supplied: frozenset[str]) -> Config:
    """The node's settings, checked. `supplied` names the arguments that come from elsewhere."""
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
        if parameter.default is parameter.empty and not variadic and name not in settings and name not in supplied:
            raise ConfigError(f"{key}.{name} must be set")
    return settings
