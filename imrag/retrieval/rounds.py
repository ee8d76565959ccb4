"""One round of search: the Retriever, then the Refiner."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

from imrag.protocols import Refiner, Retriever, Search
from imrag.types import Passage, Question, Round

_watcher: ContextVar[Callable[[Round], None] | None] = ContextVar("watcher", default=None)


@contextmanager
def watching(watcher: Callable[[Round], None] | None) -> Iterator[None]:
    """Shows each round as it is played, without the agent's help."""
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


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
    rounds = [
        Round(query=s.query, candidates=tuple(ranked[s]), kept=tuple(hit.passage for hit in ranked[s][:keep]))
        for s in searches
    ]
    if watcher := _watcher.get():
        for round_ in rounds:
            watcher(round_)
    return rounds
