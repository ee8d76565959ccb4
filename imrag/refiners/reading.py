"""The trained Refiner, followed by a reader of its best candidates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import ClassVar

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveInt

from imrag.protocols import Search
from imrag.refiners.span_reader import SpanReader
from imrag.refiners.trained import TrainedRefiner
from imrag.types import Hit


@dataclass(kw_only=True, eq=False)
class ReadingRefiner(TrainedRefiner):
    """The trained Refiner, and then a reader that marks each passage's answer to the query."""

    UNTRAINED_KEYS: ClassVar[tuple[str, ...]] = ("reader", "margin", "depth", "read_margin", "reader_weight")

    reader: SpanReader
    lora_rank: PositiveInt | None = 16
    max_tokens: PositiveInt = 192
    shortlist: NonNegativeInt = 5
    links: NonNegativeInt = 12
    reads_query: bool = True
    margin: NonNegativeFloat = 6.0
    """The cross-encoder skips candidates that score this far below the best."""
    depth: PositiveInt = 3
    read_margin: NonNegativeFloat = 3.0
    """The same for the reader, among the best `depth`."""
    reader_weight: NonNegativeFloat = 0.5

    def asked(self, search: Search) -> list[str]:
        question = search.question.text.strip()
        return [search.query] if question in search.query else [search.query, question]

    def shortlisted(self, hits: Sequence[Hit]) -> Sequence[Hit]:
        return _near_the_best(hits[: self.shortlist], self.margin)

    def refine(self, searches: Sequence[Search], candidates: Sequence[Sequence[Hit]]) -> list[list[Hit]]:
        ranked = super().refine(searches, candidates)
        tops = [_near_the_best(hits[: self.depth], self.read_margin) for hits in ranked]
        cases = [(search.query, hit.passage) for search, top in zip(searches, tops, strict=True) for hit in top]
        readings = iter(self.reader.read(cases))
        refined = []
        for hits, top in zip(ranked, tops, strict=True):
            read = [
                replace(hit, score=hit.score + self.reader_weight * reading.relevance, reading=reading)
                for hit, reading in zip(top, islice(readings, len(top)), strict=True)
            ]
            read.sort(key=lambda hit: -hit.score)
            refined.append([*read, *(replace(hit, score=min(hit.score, read[-1].score)) for hit in hits[len(top) :])])
        return refined


def _near_the_best(hits: Sequence[Hit], margin: float) -> list[Hit]:
    return [hit for hit in hits if hit.score >= hits[0].score - margin]
