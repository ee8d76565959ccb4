"""Searches an index's pictures by what they show. Scores are SigLIP's log-odds."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from imrag.errors import SearchIndexError
from imrag.index import arrays, manifest, pictures
from imrag.index.arrays import Array
from imrag.index.folder import Index
from imrag.index.manifest import Settings
from imrag.models.pool import Models
from imrag.models.vision import PictureEncoder
from imrag.protocols import Search
from imrag.retrieval.hits import best_hits
from imrag.retrieval.vectors import shards_in
from imrag.runtime import interrupts, progress
from imrag.types import Hit

_SHARD_SIZE = 16


class PictureSearch:
    def __init__(self, index: Index, models: Models, floor: float = -np.inf) -> None:
        self._index, self._passages, self._floor = index, list(index.pictures), floor
        self._encoder = PictureEncoder(models, str(index.picture_encoder))
        self._settings = {"encoder": self._encoder.identity}
        if not index.writable and not index.has("pictures", self._settings):
            raise SearchIndexError(
                f"{index.picture_encoder} has changed since it embedded the pictures of {index.name}; "
                "run the index's `imrag index` command again"
            )
        self._vectors = np.concatenate(list(shards_in(index.part("pictures", self._settings, self._embed))))

    def retrieve(self, searches: Sequence[Search], k: int) -> list[list[Hit]]:
        logits = (self._encoder.logits(search.query, self._vectors) for search in searches)
        return [best_hits(self._passages, row, s, k, self._floor) for s, row in zip(searches, logits, strict=True)]

    def _embed(self, data: Path, work: Path) -> Settings:
        paths, known = list(self._index.pictures.values()), self._earlier_vectors()
        with progress.bar("Pictures", len(paths)) as show:
            for start in range(0, len(paths), _SHARD_SIZE):
                shard, file = paths[start : start + _SHARD_SIZE], data / f"{start:010}.npy"
                if not file.exists():
                    with interrupts.deferred():
                        if new := {path.name: pictures.read(path) for path in shard if path.name not in known}:
                            known.update(zip(new, self._encoder.pictures(list(new.values())), strict=True))
                        arrays.save(file, np.stack([known[path.name] for path in shard]))
                show(start + len(shard), "")
        return {"stored": [path.name for path in paths]}

    def _earlier_vectors(self) -> dict[str, Array]:
        if (earlier := self._index.earlier_part("pictures", self._settings)) is None:
            return {}
        names = manifest.verify(earlier[1].parent)["facts"]["stored"]
        return dict(zip(names, (row for shard in shards_in(earlier[1]) for row in shard), strict=True))
