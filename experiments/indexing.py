"""`imrag index PATH`: the passages, then what the chosen Retriever needs to search them."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, cast

from omegaconf import DictConfig, OmegaConf
from pydantic import PositiveInt

from imrag import progress
from imrag.data.corpus import from_index, index_of
from imrag.errors import ConfigError
from imrag.index.folder import Index
from imrag.index.manifest import MANIFEST, PLAN

from .components import checked
from .parts import Parts

_KEYS = ("out", "cache", "seed", "device", "shard_size", "retriever")


def index_job(arguments: Sequence[str]) -> tuple[Callable[[DictConfig], None], Sequence[str]]:
    """PATH is positional, since Hydra's grammar rejects many file names."""
    named = [
        argument
        for before, argument in pairwise(["", *arguments])
        if not argument.startswith("-")
        and not before.startswith("-")
        and ("=" not in argument or Path(argument).exists())
    ]
    if len(named) > 1:
        raise ConfigError(f"imrag index takes one PATH, not {' and '.join(named[:2])}; name their folder")
    path = Path(named[0]).expanduser() if named else None
    return lambda composed: _index(path, composed), [argument for argument in arguments if argument not in named]


def _index(path: Path | None, composed: DictConfig) -> None:
    if path is None:
        raise ConfigError("name what to index first: imrag index PATH [KEY=VALUE ...]")
    config = cast(dict[str, Any], OmegaConf.to_container(composed, resolve=True, throw_on_missing=True))
    if unknown := [key for key in config if key not in _KEYS]:
        raise ConfigError(f"unknown key {unknown[0]}")
    parts = Parts(config | {"index": None})
    parts.check_component("retriever", config["retriever"])
    out = None if config["out"] is None else Path(config["out"]).expanduser()
    if (path / MANIFEST).exists() or (path / PLAN).exists():
        if out is not None and out.resolve() != path.resolve():
            raise ConfigError(f"{path} is an index, and gains parts where it is; leave out `out`")
        index = Index(path, writable=True)
    elif out is not None and out.resolve().is_relative_to(path.resolve()):
        raise ConfigError(f"out={out} lies inside {path}, and would be indexed itself; choose another folder")
    else:
        index = index_of(path, parts.cache, out, checked("shard_size", config["shard_size"], PositiveInt))
    parts.provide("corpus", from_index("index", index))
    parts.get("retriever")
    print(f"{len(index.passages):,} passages, content {index.hash}. Search them with index={index.folder}")
    if not index.has_sentences:
        progress.note("The source gives no sentence boundaries, so supporting facts will not be scored.")
