"""Passages as unit vectors, embedded a shard at a time."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from imrag.index import arrays
from imrag.index.arrays import Array
from imrag.index.folder import Index
from imrag.index.manifest import Settings
from imrag.runtime import interrupts, progress
from imrag.types import Passage

SHARD_SIZE = 2048


@dataclass(frozen=True)
class Encoder:
    name: str
    model: Any
    query_prefix: str
    passage_prefix: str
    batch_size: int

    def queries(self, texts: Sequence[str]) -> Array:
        return self._embed([self.query_prefix + text for text in texts])

    def passages(self, passages: Sequence[Passage]) -> Array:
        return self.texts([str(passage) for passage in passages])

    def texts(self, texts: Sequence[str]) -> Array:
        """Embeds them as passages, not as queries."""
        return self._embed([self.passage_prefix + text for text in texts])

    def _embed(self, texts: list[str]) -> Array:
        vectors = self.model.encode(
            texts, prompt="", batch_size=self.batch_size, normalize_embeddings=True, show_progress_bar=False
        )
        return np.asarray(vectors, dtype=np.float32)

    def settings(self) -> Settings:
        """The encoder is known by its weights, so that an index outlives a move of the model's folder."""
        weights = hashlib.sha256()
        for name, weight in sorted(self.model.state_dict().items()):
            # A pooler that the checkpoint lacks is random at each load, and no embedding uses it.
            if ".pooler." not in name:
                weights.update(weight.cpu().numpy().tobytes())
        return {
            "encoder": f"{Path(self.name).name}@{weights.hexdigest()[:12]}",
            "dimension": self.queries(["a"]).shape[1],
            "max_tokens": self.model.max_seq_length,
            "query_prefix": self.query_prefix,
            "passage_prefix": self.passage_prefix,
        }


def embed_in_shards(
    encoder: Encoder, passages: Sequence[Passage], data: Path, earlier: tuple[Index, Path] | None = None
) -> dict[str, Any]:
    """A passage that an `earlier` index has a vector for is not embedded again."""
    known: dict[str, Array] = {}
    if earlier is not None:
        rows = (row for path in shard_files(earlier[1]) for row in arrays.load(path))
        known = dict(zip((passage.id for passage in earlier[0].passages), rows, strict=True))

    def embed(shard: Sequence[Passage]) -> Array:
        new = [passage for passage in shard if passage.id not in known]
        vectors = iter(encoder.passages(new) if new else ())
        return np.stack([known[passage.id] if passage.id in known else next(vectors) for passage in shard])

    with progress.bar("Vectors", len(passages)) as show:
        for start in range(0, len(passages), SHARD_SIZE):
            path = data / f"{start:010}.npy"
            if not path.exists():
                with interrupts.deferred():
                    arrays.save(path, embed(passages[start : start + SHARD_SIZE]))
            show(min(start + SHARD_SIZE, len(passages)), "")
    return {"model": encoder.name}


def shard_files(data: Path) -> list[Path]:
    return sorted(data.glob("[0-9]*.npy"))


def shards_in(data: Path) -> Iterator[Array]:
    return map(np.load, shard_files(data))
