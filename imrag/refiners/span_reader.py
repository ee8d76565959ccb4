"""Reads a passage for a query: its answer, whether it has one, and which of its sentences matter."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

import torch
from pydantic import PositiveInt

from imrag.models.batching import map_by_length
from imrag.models.identity import identity
from imrag.models.pool import Models
from imrag.models.span_model import SpanModel, Window, best_span
from imrag.retrieval.sentences import sentences_of
from imrag.runtime.files import digest
from imrag.runtime.memo import cached
from imrag.types import Passage, Reading

_BATCH = 16


class SpanReader:
    """It reads a passage's first `windows` windows, each of whole sentences and at most `window_words` words."""

    def __init__(
        self,
        *,
        models: Models,
        model: str = "deepset/tinyroberta-squad2",
        lora_rank: PositiveInt = 16,
        max_tokens: PositiveInt = 320,
        window_words: PositiveInt = 120,
        windows: PositiveInt = 4,
    ) -> None:
        self.model = SpanModel(*models.extractive_reader(model, quantised=True), max_tokens, lora_rank)
        self._words, self._windows = window_words, windows
        self._cache, self._base = models.cache / "scores", [identity(model), max_tokens, *models.hardware.cache_key]

    def windows(self, query: str, passage: Passage) -> list[Window]:
        groups: list[list[str]] = [[]]
        size = 0
        for words in (sentence.split() for sentence in sentences_of(passage)):
            if groups[-1] and size + len(words) > self._words:
                groups.append([])
                size = 0
            groups[-1].append(" ".join(words))
            size += len(words)
        return [Window(query, passage.heading, tuple(group)) for group in groups[: self._windows]]

    def read(self, cases: Sequence[tuple[str, Passage]]) -> list[Reading]:
        windows = [self.windows(query, passage) for query, passage in cases]
        name = digest([self._base, self.model.sampled_digest()])
        results = iter(cached(self._cache / f"{name}.sqlite", [w for own in windows for w in own], self._read))
        return [_joined(list(islice(results, len(own)))) for own in windows]

    @torch.no_grad()
    def _read(self, windows: list[Window]) -> list[dict[str, Any]]:
        outputs = map_by_length(self.model.read, windows, [window.query + window.text for window in windows], _BATCH)
        return [
            {
                "span": best_span(window, out),
                "relevance": float(out.relevance),
                "support": out.support.sigmoid().tolist(),
            }
            for window, out in zip(windows, outputs, strict=True)
        ]


def _joined(windows: Sequence[dict[str, Any]]) -> Reading:
    """The most relevant window gives the answer. Sentences count for as much as their window does beside it."""
    best = max(windows, key=lambda window: window["relevance"])
    chances = torch.tensor([window["relevance"] for window in windows]).sigmoid()
    shares = (chances / chances.max()).tolist()
    support = tuple(share * chance for share, w in zip(shares, windows, strict=True) for chance in w["support"])
    return Reading(answer=best["span"][0], probability=best["span"][1], relevance=best["relevance"], support=support)
