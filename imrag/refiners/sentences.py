"""Sentence selection: the best candidates, cut down to the sentences that bear on the search."""

from collections.abc import Sequence
from dataclasses import replace

from pydantic import PositiveInt

from imrag.models.pair_scorer import PairScorer
from imrag.models.pool import Models
from imrag.protocols import Search
from imrag.refiners.cross_encoder import question_and_query
from imrag.retrieval.sentences import sentences_of
from imrag.types import Hit, Passage


class SentenceSelector:
    """Shortens the first `passages` candidates. The first sentence stays, as it says what the passage is about."""

    def __init__(
        self,
        *,
        models: Models,
        model: str = "cross-encoder/ms-marco-MiniLM-L6-v2",
        sentences: PositiveInt = 2,
        passages: PositiveInt = 3,
        max_tokens: PositiveInt = 128,
    ) -> None:
        self._score = PairScorer(models, model, max_tokens)
        self._sentences, self._passages = sentences, passages

    def refine(self, searches: Sequence[Search], candidates: Sequence[Sequence[Hit]]) -> list[list[Hit]]:
        rounds = list(zip(searches, candidates, strict=True))
        wanted = [p for search, hits in rounds for hit in hits[: self._passages] for p in self._pairs(search, hit)]
        scores = dict(zip(wanted, self._score(wanted), strict=True))
        return [
            [self._shorten(hit, [scores[p] for p in self._pairs(search, hit)]) for hit in hits[: self._passages]]
            + list(hits[self._passages :])
            for search, hits in rounds
        ]

    def _pairs(self, search: Search, hit: Hit) -> list[tuple[str, str]]:
        sentences = sentences_of(hit.passage)
        later = sentences[1:] if len(sentences) > self._sentences else ()
        return [(question_and_query(search), f"{hit.passage.heading}: {sentence.strip()}") for sentence in later]

    def _shorten(self, hit: Hit, scores: list[float]) -> Hit:
        if not scores:
            return hit
        first, *later = sentences_of(hit.passage)
        best = sorted(sorted(range(len(later)), key=lambda number: -scores[number])[: self._sentences - 1])
        kept = (first, *(later[number] for number in best))
        return replace(hit, passage=Passage(title=hit.passage.title, sentences=kept, source=hit.passage.whole))
