"""Passages on disk, in memory-mapped shards. One becomes a Python object only when it is asked for."""

import hashlib
import json
import mmap
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, chain, count, islice, pairwise
from pathlib import Path
from typing import Any, NamedTuple, overload

import numpy as np

from imrag.data.passage_files import Record, to_passage
from imrag.errors import DataError
from imrag.index import arrays, titles
from imrag.runtime import interrupts, progress
from imrag.runtime.files import atomic, read_json, write_json
from imrag.types import Origin, Passage


class Line(NamedTuple):
    """A passage as it is stored. The first two are JSON."""

    content: bytes
    """Its list of a title and sentences is left open."""
    origin: bytes
    title_key: int


def encoded(passage: Passage) -> Line:
    content = json.dumps([passage.title, *passage.sentences], ensure_ascii=False)[:-1]
    origin = "" if passage.origin is None else json.dumps(passage.origin.to_dict(), ensure_ascii=False)
    return Line(content.encode(), origin.encode(), titles.key_of(passage))


def write(records: Iterable[Record], data: Path, work: Path, *, source: str, shard_size: int) -> dict[str, Any]:
    """A resumed build reads past the records of finished shards."""
    stream = iter(records)
    shards: list[dict[str, Any]] = []
    with progress.bar("Passages", None) as show:
        for number in count():
            if (first := next(stream, None)) is None:
                break
            summary = work / f"{number}.json"
            if summary.exists():
                for _ in islice(stream, read_json(summary)["passages"] - 1):
                    pass
            else:
                with interrupts.deferred():
                    shard = chain([first], islice(stream, shard_size - 1))
                    write_json(summary, _write_shard(shard, data / f"{number:05}", work / f"{number}.npy"))
            shards.append(read_json(summary))
            show(sum(shard["passages"] for shard in shards), "")
    if not shards:
        raise DataError(f"{source}: holds no passages")
    keys = np.concatenate([np.load(work / f"{number}.npy") for number in range(len(shards))])
    arrays.save(data / "titles.npy", titles.table(keys))
    content = hashlib.sha256()
    for number in range(len(shards)):
        content.update((data / f"{number:05}.jsonl").read_bytes())
    return {
        "passages": len(keys),
        "shards": len(shards),
        "hash": content.hexdigest()[:16],
        "has_sentences": all(shard["has_sentences"] for shard in shards),
    }


def _write_shard(records: Iterable[Record], stem: Path, keys_path: Path) -> dict[str, Any]:
    offsets, keys, has_sentences = [0], [], True
    with atomic(stem.with_suffix(".jsonl")) as temporary, temporary.open("wb") as file:
        for record in records:
            if not isinstance(line := record[1], Line):
                passage, divided = to_passage(record)
                line, has_sentences = encoded(passage), has_sentences and divided
            text = b"%s, %s]\n" % line[:2] if line.origin else line.content + b"]\n"
            offsets.append(offsets[-1] + file.write(text))
            keys.append(line.title_key)
    arrays.save(stem.with_suffix(".npy"), np.array(offsets, dtype=np.int64))
    arrays.save(keys_path, np.array(keys, dtype=np.int64))
    return {"passages": len(keys), "has_sentences": has_sentences}


class StoredPassages(Sequence[Passage]):
    def __init__(self, data: Path, shards: int) -> None:
        paths = [data / f"{number:05}.jsonl" for number in range(shards)]
        self._offsets = [np.load(path.with_suffix(".npy")) for path in paths]
        self._starts = list(accumulate((len(offsets) - 1 for offsets in self._offsets), initial=0))
        self._maps = []
        for path in paths:
            with path.open("rb") as file:
                self._maps.append(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))

    def __len__(self) -> int:
        return self._starts[-1]

    @overload
    def __getitem__(self, row: int) -> Passage: ...
    @overload
    def __getitem__(self, row: slice) -> list[Passage]: ...
    def __getitem__(self, row: int | slice) -> Passage | list[Passage]:
        rows = range(len(self))[row]
        if isinstance(rows, range):
            return [self[one] for one in rows]
        shard = bisect_right(self._starts, rows) - 1
        place, offsets = rows - self._starts[shard], self._offsets[shard]
        return _parse(self._maps[shard][offsets[place] : offsets[place + 1]])

    def __iter__(self) -> Iterator[Passage]:
        # From the maps, which outlive an update that deletes the files.
        for content, offsets in zip(self._maps, self._offsets, strict=True):
            yield from (_parse(content[start:end]) for start, end in pairwise(offsets.tolist()))

    def lines(self) -> Iterator[tuple[bytes, bytes]]:
        """Yields the `content` and `origin` of each `Line` of an index of documents, without parsing them."""
        for shard in self._maps:
            for line in shard[:].split(b"]\n")[:-1]:
                # Within a string, the quote would be escaped.
                place = line.index(b', {"file": ')
                yield line[:place], line[place + 2 :]


def _parse(line: bytes) -> Passage:
    title, *sentences = json.loads(line.decode())
    origin = Origin.from_dict(sentences.pop()) if sentences and isinstance(sentences[-1], dict) else None
    return Passage(title=title, sentences=tuple(sentences), origin=origin)
