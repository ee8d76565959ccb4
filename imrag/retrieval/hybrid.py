"""Reciprocal rank fusion (Cormack et al., 2009), which needs no common scale of scores."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import NonNegativeFloat, PositiveInt

from imrag.protocols import Retriever, Search
from imrag.types import Hit, Passage


@dataclass(kw_only=True)
class Hybrid:
    """A passage earns 1 / (offset + rank) from each Retriever that has it in its first `depth`."""

    sparse: Retriever
    dense: Retriever
    depth: PositiveInt = 50
    offset: NonNegativeFloat = 60.0

    def retrieve(self, searches: Sequence[Search], k: int) -> list[list[Hit]]:
        rankings = [retriever.retrieve(searches, max(k, self.depth)) for retriever in (self.sparse, self.dense)]
        return [fuse(lists, self.offset)[:k] for lists in zip(*rankings, strict=True)]


def fuse(lists: Sequence[Sequence[Hit]], offset: float) -> list[Hit]:
    """A passage that the lists show in different excerpts is one hit, with the first of them."""
    scores: dict[Passage, float] = defaultdict(float)
    shown: dict[Passage, Passage] = {}
    for hits in lists:
        for rank, hit in enumerate(hits, 1):
            scores[shown.setdefault(hit.passage.whole, hit.passage)] += 1 / (offset + rank)
    return sorted((Hit(passage=p, score=score) for p, score in scores.items()), key=lambda hit: -hit.score)
