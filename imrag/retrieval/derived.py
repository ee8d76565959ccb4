"""Dense search over texts that are derived from the passages, such as their summaries or their single sentences."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from imrag.index import arrays, passages
from imrag.index.arrays import Array
from imrag.index.folder import SHARD_SIZE, Index
from imrag.index.manifest import Settings
from imrag.protocols import Search
from imrag.retrieval.dense import Dense, Finder
from imrag.runtime import interrupts, progress
from imrag.runtime.files import read_json, write_json
from imrag.types import Hit, Passage


class Derived(Dense, ABC):
    """The texts are a part of the index. A passage is found once, with the score of its best text."""

    kind: ClassVar[str]
    passages_per_save: ClassVar[int]

    @abstractmethod
    def derive(self, sources: Sequence[Passage]) -> list[list[str]]:
        """Returns each passage's texts."""

    @abstractmethod
    def shown(self, found: Passage) -> Passage:
        """Returns what the reader gets for a text that was found, whose `source` is the passage behind it."""

    def derivation(self) -> Settings:
        """Returns whatever the texts depend on, besides the passages."""
        return {}

    def _in_memory(self, sources: Sequence[Passage]) -> Finder:
        pairs = zip(sources, self.derive(sources), strict=True)
        texts = [Passage(title=source.title, sentences=(text,), source=source) for source, own in pairs for text in own]
        return self._by_source(super()._in_memory(texts))

    def _on_disk(self, index: Index) -> Finder:
        data = index.part(self.kind, self.derivation(), lambda data, work: self._build(index, data, work))
        # Under a hash of their own, the texts' vectors lie beside those of the passages.
        view = copy.copy(index)
        view.passages, view.hash, view.earlier = _StoredTexts(data, index.passages), data.parent.name, None
        return self._by_source(super()._on_disk(view))

    def _build(self, index: Index, data: Path, work: Path) -> Settings:
        sources, size = index.passages, self.passages_per_save
        saves = {start: work / f"texts-{start}.json" for start in range(0, len(sources), size)}
        with progress.bar(self.kind.capitalize(), len(sources)) as show:
            for start, path in saves.items():
                if not path.exists():
                    with interrupts.deferred():
                        write_json(path, self.derive(sources[start : start + size]))
                show(min(start + size, len(sources)), "")

        def saved() -> Iterator[list[str]]:
            return (texts for path in saves.values() for texts in read_json(path))

        arrays.save(data / "ends.npy", np.fromiter(map(len, saved()), np.int64).cumsum())
        pairs = zip(sources, saved(), strict=True)
        records = ((self.kind, Passage(title=source.title, sentences=(text,))) for source, own in pairs for text in own)
        return passages.write(records, data, work, source=str(index.name), shard_size=SHARD_SIZE)

    def _by_source(self, find: Finder) -> Finder:
        def find_sources(query: Array, search: Search, k: int) -> list[Hit]:
            unwanted = {*search.evidence, *search.rejected}
            depth = 2 * (k + len(unwanted))
            while True:
                hits = find(query, replace(search, evidence=()), depth)
                best: dict[Passage, Hit] = {}
                for hit in hits:
                    if hit.passage.whole not in unwanted:
                        best.setdefault(hit.passage.whole, hit)
                if len(best) >= k or len(hits) < depth:
                    return [replace(hit, passage=self.shown(hit.passage)) for hit in list(best.values())[:k]]
                depth *= 4

        return find_sources


class _StoredTexts(passages.StoredPassages):
    """A text that is read by its row comes with its source."""

    def __init__(self, data: Path, sources: Sequence[Passage]) -> None:
        super().__init__(data, len(list(data.glob("[0-9]*.jsonl"))))
        self._sources, self._ends = sources, arrays.load(data / "ends.npy")

    def __getitem__(self, row: Any) -> Any:
        found = super().__getitem__(row)
        if isinstance(row, slice):
            return found
        return replace(found, source=self._sources[int(np.searchsorted(self._ends, row, side="right"))])
