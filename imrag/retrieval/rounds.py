"""One round of search: the Retriever, then the Refiner."""

from collections.abc import Sequence

from imrag.protocols import Refiner, Retriever, Search
from imrag.types import Round


def search_round(
    retriever: Retriever, refiner: Refiner, searches: Sequence[Search], *, candidates: int, keep: int
) -> list[Round]:
    # Samples of one question often ask the same thing.
    distinct = list(dict.fromkeys(searches))
    found = retriever.retrieve(distinct, max(candidates, keep))
    ranked = dict(zip(distinct, refiner.refine(distinct, found), strict=True))
    return [
        Round(query=s.query, candidates=tuple(ranked[s]), kept=tuple(hit.passage for hit in ranked[s][:keep]))
        for s in searches
    ]
