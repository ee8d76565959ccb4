"""BM25 on `bm25s`, with Lucene's IDF, which stays positive however small the corpus is."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Annotated

import bm25s
import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveInt

from imrag.data.corpus import Corpus
from imrag.protocols import Search
from imrag.text import terms
from imrag.types import Hit, Passage, Question


class _Index:
    def __init__(self, passages: Sequence[Passage], k1: float, b: float, title_weight: int) -> None:
        self.passages = passages
        self.vocabulary: dict[str, int] = {}
        ids = [
            [
                self.vocabulary.setdefault(t, len(self.vocabulary))
                for t in terms(p.heading) * title_weight + terms(p.text)
            ]
            for p in passages
        ]
        self.engine = bm25s.BM25(k1=k1, b=b, method="lucene")
        if self.vocabulary:
            self.engine.index((ids, self.vocabulary), create_empty_token=False, show_progress=False)

    def search(self, search: Search, k: int) -> list[Hit]:
        # A term counts once, or a policy learns to raise a score by repeating itself.
        ids = sorted({self.vocabulary[term] for term in terms(search.query) if term in self.vocabulary})
        if not ids:
            return []
        scores = self.engine.get_scores_from_ids(ids)
        best = np.flatnonzero(scores > 0)
        wanted = k + len(search.evidence)
        if len(best) > wanted:
            best = best[scores[best] >= np.partition(scores[best], -wanted)[-wanted]]
        best = best[np.argsort(-scores[best], kind="stable")][:wanted]
        hits = (Hit(passage=self.passages[row], score=float(scores[row])) for row in best.tolist())
        return [hit for hit in hits if hit.passage not in search.evidence][:k]


class BM25:
    """`title_weight` is how many times a title's terms are counted."""

    def __init__(
        self,
        *,
        corpus: Corpus,
        k1: NonNegativeFloat = 1.2,
        b: Annotated[float, Field(ge=0, le=1)] = 0.75,
        title_weight: PositiveInt = 3,
    ) -> None:
        self._corpus = corpus
        self._settings = (k1, b, title_weight)
        self._index_for = lru_cache(maxsize=1024)(self._find_index)

    @cached_property
    def _whole(self) -> _Index:
        return _Index(self._corpus.passages, *self._settings)

    def _find_index(self, question: Question) -> _Index:
        scopes = self._corpus.scopes
        return self._whole if scopes is None else _Index(scopes[question], *self._settings)

    def retrieve(self, searches: Sequence[Search], k: int) -> list[list[Hit]]:
        return [self._index_for(search.question).search(search, k) for search in searches]
