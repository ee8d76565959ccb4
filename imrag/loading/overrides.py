"""Mends a command line for Hydra, and names folders after overrides."""

import os
import re
from collections.abc import Collection, Sequence

from omegaconf import OmegaConf

from imrag.errors import ConfigError
from imrag.runtime.files import digest
from imrag.runtime.runs import INCIDENTAL_KEYS

FLAGS_WITH_A_VALUE = frozenset(
    ["--cfg", "-c", "--package", "-p", "--config-path", "-cp", "--config-name", "-cn", "--config-dir", "-cd"]
)
_PATH_KEY = re.compile(
    r"out|cache|run|index|monologues|corpus\.(path|hub)|data\.(train|eval|hub|aliases|derivations)|[\w.]+\.(model|url)|host"
)
_LONGEST_NAME = 100


def separate(arguments: Sequence[str]) -> tuple[list[str], list[str]]:
    """Returns flags with their values, and overrides. Hydra wants them in that order; people type them in any."""
    flags: list[str] = []
    overrides: list[str] = []
    for argument in arguments:
        previous = flags[-1] if flags else ""
        is_value = previous in FLAGS_WITH_A_VALUE or (previous in ("--info", "-i") and "=" not in argument)
        if argument.startswith("-") or is_value:
            flags.append(argument)
        elif "=" in argument or argument.startswith("~"):
            overrides.append(argument)
        else:
            raise ConfigError(f"'{argument}' is not an override; write KEY=VALUE, as in experiment=demo")
    return flags, overrides


def adding_or_setting(override: str) -> str:
    """A component's config holds all its keys, so `+a.b=` also sets one that is there."""
    return f"+{override}" if re.match(r"\+\w+(\.\w+)+=", override) else override


def values_of(key: str, value: str, *, sweep: bool) -> list[str]:
    """Returns a path's value, or in a sweep its comma-separated values. The parent `out` is never swept."""
    if len(value) > 1 and value[0] == value[-1] and value[0] in "'\"" and value[0] not in value[1:-1]:
        return [value[1:-1]]
    # A comma inside brackets parts the files of one list.
    return re.split(r",(?![^\[]*\])", value) if sweep and key != "out" else [value]


def quote_paths(override: str, *, sweep: bool, keys: Collection[str] = ()) -> str:
    """Hydra's grammar rejects accents, `=`, commas and brackets outside quotes. `keys` are the config's own."""
    key, _, value = override.partition("=")
    if not _PATH_KEY.fullmatch(key.lstrip("+")) or value in ("null", ""):
        return override
    paths = (literal(path) if _is_text(path, keys) else path for path in values_of(key, value, sweep=sweep))
    return f"{key}={','.join(map(_quoted, paths))}"


def _is_text(path: str, keys: Collection[str]) -> bool:
    """`runs/${seed}` is an interpolation, as it names a key, unless a file or folder has that very name."""
    if (start := re.match(r".*?\$\{[^/]*", path)) is None or names_a_file(start[0]):
        return True
    resolvers = re.findall(r"\$\{\s*([\w.]+)\s*:", path)
    names = re.findall(r"\$\{\s*(\.|\w+)[\w.]*\s*\}", path)
    known = [name in (*keys, ".", "hydra") for name in names]
    known += [name in ("now", "hydra") or OmegaConf.has_resolver(name) for name in resolvers]
    # One that is escaped already stays as it is.
    return "\\${" not in path and not (known and all(known))


def names_a_file(text: str) -> bool:
    """Unlike `Path`, this takes any text, such as one that is too long, or that starts with `~` and no user's name."""
    return os.path.exists(os.path.expanduser(text))  # noqa: PTH110, PTH111


def literal(text: str) -> str:
    """Escapes `${`, which OmegaConf would take for an interpolation."""
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", text)


def _quoted(text: str) -> str:
    # Inside quotes, backslashes are doubled only before a quote, the closing one included.
    return "'" + re.sub(r"(\\*)('|\Z)", lambda match: match[1] * 2 + (match[2] and "\\'"), text) + "'"


def slug(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_.-]+", "_", text).strip("_.") or "_"


def folder_name(overrides: Sequence[str]) -> str:
    """The same overrides give the same name, so a command resumes; others give another. It holds no `=`."""
    typed = (text[1:] if text.startswith("++") else text for text in overrides)
    pairs = sorted(override.partition("=")[::2] for override in typed)
    pairs = [(key, value.strip("'")) for key, value in pairs if key not in INCIDENTAL_KEYS]
    plain = "+".join(f"{key}-{value}" for key, value in pairs) or "default"
    short = "+".join(f"{slug(key)}-{slug(value.rpartition('/')[2])}" for key, value in pairs) or "default"
    return plain if plain == short and len(plain) <= _LONGEST_NAME else f"{short[:_LONGEST_NAME]}+{digest(pairs)[:8]}"
