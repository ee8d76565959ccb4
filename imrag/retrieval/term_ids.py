"""Passages as term ids. `bm25s` can neither shard nor append, so the ids are sharded and its matrix is built whole."""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from imrag.index import arrays
from imrag.index.arrays import Array
from imrag.retrieval.tokenizers import Tokenizer
from imrag.runtime import interrupts, progress
from imrag.runtime.files import read_json, write_json
from imrag.types import Passage

SHARD_SIZE = 50_000


def passage_terms(passage: Passage, title_weight: int, terms: Tokenizer) -> list[str]:
    return terms(passage.heading) * title_weight + terms(" ".join(passage.sentences))


@dataclass(frozen=True, kw_only=True)
class Shard:
    terms: list[str]
    ids: Array
    """They index `terms`, for one passage after another."""
    offsets: Array


def tokenise(passages: Iterable[Passage], title_weight: int, terms: Tokenizer) -> Shard:
    vocabulary: dict[str, int] = {}
    ids, offsets = array("i"), array("q", [0])
    for passage in passages:
        found = passage_terms(passage, title_weight, terms)
        ids.extend([vocabulary.setdefault(term, len(vocabulary)) for term in found])
        offsets.append(len(ids))
    return Shard(terms=list(vocabulary), ids=np.array(ids, dtype=np.int32), offsets=np.array(offsets, dtype=np.int64))


def tokenise_in_shards(passages: Sequence[Passage], title_weight: int, terms: Tokenizer, work: Path) -> Iterator[Shard]:
    """Each shard is kept in `work`, and a resumed build takes it from there."""
    with progress.bar("Terms", len(passages)) as show:
        for start in range(0, len(passages), SHARD_SIZE):
            names, ids, offsets = (work / f"{start}.{end}" for end in ("json", "ids.npy", "offsets.npy"))
            rows = range(start, min(start + SHARD_SIZE, len(passages)))
            if not names.exists():
                with interrupts.deferred():
                    shard = tokenise(map(passages.__getitem__, rows), title_weight, terms)
                    arrays.save(ids, shard.ids)
                    arrays.save(offsets, shard.offsets)
                    write_json(names, shard.terms)
            yield Shard(terms=read_json(names), ids=np.load(ids), offsets=np.load(offsets))
            show(rows.stop, "")


class Documents:
    """The list of lists that `bm25s` reads, made a passage at a time: as Python lists they would fill the memory."""

    def __init__(self, shards: Iterable[Shard]) -> None:
        self.vocabulary: dict[str, int] = {}
        self._shards = []
        for shard in shards:
            shared = [self.vocabulary.setdefault(term, len(self.vocabulary)) for term in shard.terms]
            self._shards.append((np.array(shared, dtype=np.int32)[shard.ids], shard.offsets))

    def __len__(self) -> int:
        return sum(len(offsets) - 1 for _, offsets in self._shards)

    def __iter__(self) -> Iterator[list[int]]:
        for ids, offsets in self._shards:
            flat = ids.tolist()
            yield from (flat[start:end] for start, end in pairwise(offsets.tolist()))
