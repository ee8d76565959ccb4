"""`imrag index PATH`: the passages, then what the chosen Retriever needs to search them."""

from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, cast

from omegaconf import DictConfig, OmegaConf
from pydantic import Field, PositiveInt

from imrag.errors import ConfigError
from imrag.formats.text import decoding
from imrag.index import documents, manifest, writer
from imrag.index.corpus import from_index, index_of
from imrag.index.folder import Index
from imrag.index.pictures import is_picture
from imrag.index.sources import holds_documents, walk
from imrag.loading.components import checked, components_in, resolve_paths, validate_component
from imrag.loading.parts import HARDWARE, Parts
from imrag.reporting.report import plain_console
from imrag.runtime import progress
from imrag.runtime.addresses import is_served
from imrag.runtime.files import digest
from imrag.runtime.runs import Config, own_targets
from imrag.runtime.terminal import printable

from ..runner.launch import launch

_KEYS = (
    "out",
    "cache",
    "seed",
    "encoding",
    *HARDWARE,
    "shard_size",
    "passage_length",
    "replace",
    "retriever",
    "pictures",
)
_CHANGES = ("added", "changed", "unchanged", "removed", "skipped")


def main(arguments: Sequence[str]) -> None:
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
    launch("index", lambda composed: _index(path, composed), [other for other in arguments if other not in named])


def _index(path: Path | None, composed: DictConfig) -> None:
    if path is None:
        raise ConfigError("name what to index first: imrag index PATH [KEY=VALUE ...]")
    config = cast(dict[str, Any], OmegaConf.to_container(composed, resolve=True, throw_on_missing=True))
    if unknown := [key for key in config if key not in _KEYS]:
        raise ConfigError(f"unknown key {unknown[0]}")
    parts = Parts(config | {"index": None})
    validate_component("retriever", config["retriever"])
    if is_served(config["retriever"]):
        raise ConfigError("retriever=remote searches a server's index, so there is nothing to build for it")
    resolve_paths(config)
    out = None if config["out"] is None else Path(config["out"]).expanduser()
    default = parts.cache / "indexes" / f"documents-{digest(str(path.resolve()))}"
    with decoding(config["encoding"] or (manifest.catalogue(out or default) or {}).get("encoding")):
        _build(path, out, default, config)


def _build(path: Path, out: Path | None, default: Path, config: Config) -> None:
    """Documents go into `default` if there is no `out`."""
    equip, replace = partial(_equip, config), checked("replace", config["replace"], bool)
    pictures = _pictures(config["pictures"], path)
    if manifest.is_index(path):
        if out is not None and out.resolve() != path.resolve():
            raise ConfigError(f"{path} is an index, and gains parts where it is; leave out `out`")
        folder = path
        if manifest.is_catalogue(path):
            index = documents.add_parts(path, equip)
        else:
            equip(index := Index(path, writable=True), [])
    elif (
        (pictures and path.exists())
        or holds_documents(path)
        or (path.exists() and out is not None and manifest.is_catalogue(out))
    ):
        folder = out or default
        length = checked("passage_length", config["passage_length"], Annotated[int, Field(ge=50)] | None)
        with writer.updating(folder, path, replace=replace):
            update = documents.update(path, folder, equip, length, pictures)
        counts = (f"{update.changes[kind]:,} {kind}" for kind in _CHANGES if update.changes[kind])
        print(f"Files: {', '.join(counts)}.")
        index = update.index
    elif out is not None and out.resolve().is_relative_to(path.resolve()):
        raise ConfigError(f"out={out} lies inside {path}, and would be indexed itself; choose another folder")
    else:
        with nullcontext() if out is None else writer.claim(out, path):
            cache = Path(config["cache"]).expanduser()
            index = index_of(path, cache, out, checked("shard_size", config["shard_size"], PositiveInt))
            equip(index, [])
        folder = index.folder
    shown = f", {len(index.pictures):,} of them for pictures" if index.picture_encoder else ""
    outcome = f"{len(index.passages):,} passages{shown}, content {index.hash}. Search them with index={folder}"
    plain_console().print(printable(outcome), soft_wrap=True)
    if not index.has_sentences:
        progress.note("The source gives no sentence boundaries, so supporting facts will not be scored.")


def _pictures(value: object, path: Path) -> bool | str | None:
    """Returns whether pictures are wanted, or else the name of their encoder."""
    if not isinstance(value, bool | str | None):
        raise ConfigError(f"pictures={value}: give true, false, or the name of an encoder")
    if value is not None and manifest.is_index(path):
        raise ConfigError(f"pictures are read from the documents: imrag index FOLDER out={path} pictures=...")
    if value and path.exists() and not (holds_documents(path) or any(is_picture(f) for _, f in walk(path))):
        raise ConfigError(f"{path} holds no documents and no pictures; leave out `pictures`")
    is_folder = isinstance(value, str) and value and Path(value).expanduser().is_dir()
    return str(Path(str(value)).expanduser().resolve()) if is_folder else value


def _equip(config: Config, index: Index, served: list[Config]) -> list[Config]:
    """Returns the chosen Retriever's parts, and those of every one that the index served before."""
    retrievers = [config["retriever"]]
    for node in (node for node in served if node != config["retriever"]):
        # The index may be a stranger's, and must not name code to run.
        if all(inner["_target_"] in own_targets() and not is_served(inner) for _, inner in components_in("", node)):
            retrievers.append(node)
        else:
            progress.warn(f"{node['_target_']} is not part of imrag; name it as the retriever to build its parts again")
    parts = Parts(config | {"index": None})
    parts.corpus = from_index("index", index)
    for node in retrievers:
        parts.build("retriever", node)
    if index.pictures:
        # Late, since an index without pictures needs no torch.
        from imrag.retrieval.pictures import PictureSearch

        PictureSearch(index, parts.models)
    return retrievers
