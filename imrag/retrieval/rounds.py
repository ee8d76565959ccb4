"""One round of search: the Retriever, then the Refiner."""

from collections.abc import Iterable, Sequence

from imrag.protocols import Refiner, Retriever, Search
from imrag.types import Passage, Question, Round


def next_search(question: Question, query: str, evidence: Iterable[Passage]) -> Search:
    """The evidence goes as the corpus holds it, so that the Retriever knows it again."""
    return Search(query=query, question=question, evidence=tuple(dict.fromkeys(p.whole for p in evidence)))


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
