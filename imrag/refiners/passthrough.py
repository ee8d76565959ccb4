"""This Refiner keeps the Retriever's order."""

from collections.abc import Sequence

from imrag.protocols import Search
from imrag.types import Hit


class PassThrough:
    def refine(self, searches: Sequence[Search], candidates: Sequence[Sequence[Hit]]) -> list[list[Hit]]:
        return [list(hits) for hits in candidates]
