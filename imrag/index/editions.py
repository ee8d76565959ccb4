"""Lays out the passages of an index of documents, and takes over those of unchanged files from the last edition."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from imrag.data.passage_files import Record
from imrag.errors import SearchIndexError
from imrag.index.folder import Index
from imrag.index.passages import Line, encoded
from imrag.types import Passage


def lines_by_file(folder: Path) -> dict[str, list[Line]]:
    """Returns the lines of the index's files. One that shares a passage is left out, as its order is not kept."""
    with suppress(SearchIndexError):
        index = Index(folder)
        keys = np.empty(len(index.passages), dtype=np.int64)
        keys[index.titles.rows] = index.titles.keys
        texts = keys[: len(keys) - len(index.pictures)].tolist()
        rows = [
            Line(content, origin, key) for (content, origin), key in zip(index.passages.lines(), texts, strict=False)
        ]
        origins = {origin: json.loads(origin) for origin in {row.origin for row in rows}}
        found: dict[str, list[Line]] = defaultdict(list)
        for row in rows:
            found[origins[row.origin]["file"]].append(row)
        shared = {one["file"] for origin in origins.values() if "also" in origin for one in (origin, *origin["also"])}
        return {name: lines for name, lines in found.items() if name not in shared}
    return {}


def records(
    names: Iterable[str], known: dict[str, list[Line]], read: Callable[[str], Iterable[Passage]]
) -> Iterator[Record]:
    """A passage that stands in several files is stored once, with the first of its places in each."""
    first: dict[bytes, tuple[str, Line]] = {}
    others: dict[bytes, dict[str, bytes]] = defaultdict(dict)
    for name in names:
        for line in known.get(name) or map(encoded, read(name)):
            if first.setdefault(line.content, (name, line))[0] != name:
                others[line.content].setdefault(name, line.origin)
    for content, (name, line) in first.items():
        if content in others:
            origin = json.loads(line.origin) | {"also": list(map(json.loads, others[content].values()))}
            line = line._replace(origin=json.dumps(origin, ensure_ascii=False).encode())
        yield name, line
