"""Maximal marginal relevance (Carbonell and Goldstein, 1998): relevant candidates that do not repeat each other."""

from collections.abc import Sequence

import numpy as np

from imrag.index.arrays import Array
from imrag.models.pool import Models
from imrag.protocols import Search
from imrag.retrieval.vectors import Encoder
from imrag.runtime.ranges import Fraction
from imrag.types import Hit, Passage


class MMR:
    """`relevance` is the paper's lambda. The evidence so far counts as picked already."""

    def __init__(
        self, *, models: Models, model: str = "sentence-transformers/all-MiniLM-L6-v2", relevance: Fraction = 0.5
    ) -> None:
        self._encoder = Encoder(model, models.sentence_encoder(model), "", "", batch_size=16)
        self._relevance = relevance

    def refine(self, searches: Sequence[Search], candidates: Sequence[Sequence[Hit]]) -> list[list[Hit]]:
        found = [[hit.passage for hit in hits] for hits in candidates]
        distinct = list(dict.fromkeys(p for s, own in zip(searches, found, strict=True) for p in (*own, *s.evidence)))
        vectors = dict(zip(distinct, self._encoder.passages(distinct), strict=True))
        queries = self._encoder.queries([search.query for search in searches])
        return [self._order(*row, vectors) for row in zip(searches, queries, found, strict=True)]

    def _order(self, search: Search, query: Array, found: list[Passage], vectors: dict[Passage, Array]) -> list[Hit]:
        left, picked, ranked = list(found), list(search.evidence), []
        while left:
            rows = np.stack([vectors[passage] for passage in left])
            redundancy = np.max([rows @ vectors[passage] for passage in picked], axis=0) if picked else 0.0
            scores = self._relevance * (rows @ query) - (1 - self._relevance) * redundancy
            picked.append(left.pop(int(scores.argmax())))
            ranked.append(Hit(passage=picked[-1], score=float(scores.max())))
        return ranked
