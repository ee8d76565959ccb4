"""Reranking by a frozen cross-encoder."""

from collections.abc import Sequence
from itertools import islice
from typing import Literal

from pydantic import NonNegativeFloat, PositiveInt

from imrag.models.pair_scorer import PairScorer
from imrag.models.pool import Models
from imrag.protocols import Search
from imrag.types import Hit


class CrossEncoderRefiner:
    """A candidate's score is the model's logit, plus `retriever_weight` times the Retriever's score."""

    def __init__(
        self,
        *,
        models: Models,
        model: str = "cross-encoder/ms-marco-MiniLM-L6-v2",
        against: Literal["query", "question", "both"] = "query",
        retriever_weight: NonNegativeFloat = 0.3,
        max_tokens: PositiveInt = 256,
    ) -> None:
        self._score = PairScorer(models, model, max_tokens)
        self._against = against
        self._retriever_weight = retriever_weight

    def refine(self, searches: Sequence[Search], candidates: Sequence[Sequence[Hit]]) -> list[list[Hit]]:
        pairs = [
            (self._wanted(search), str(hit.passage))
            for search, hits in zip(searches, candidates, strict=True)
            for hit in hits
        ]
        logits = iter(self._score(pairs))
        ranked = []
        for hits in candidates:
            rescored = [
                Hit(passage=hit.passage, score=logit + self._retriever_weight * hit.score)
                for hit, logit in zip(hits, islice(logits, len(hits)), strict=True)
            ]
            ranked.append(sorted(rescored, key=lambda hit: -hit.score))
        return ranked

    def _wanted(self, search: Search) -> str:
        if self._against == "both":
            return question_and_query(search)
        return search.query if self._against == "query" else search.question.text


def question_and_query(search: Search) -> str:
    return " ".join(dict.fromkeys([search.question.text, search.query]))
