"""One round of search: the Retriever, then the Refiner."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import takewhile

from pydantic import PositiveInt

from imrag.protocols import Answering, Refiner, Retriever, Search
from imrag.types import Hit, Monologue, Passage, Question, Round

Watcher = Callable[[Question, Round], None]

_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


@contextmanager
def watching(watcher: Watcher | None) -> Iterator[None]:
    """Shows each round as it is played, without the agent's help."""
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


def next_search(
    question: Question, query: str, evidence: Iterable[Passage], rejected: Iterable[Passage] = ()
) -> Search:
    """The evidence goes as the corpus holds it, so that the Retriever knows it again."""
    kept, dropped = (tuple(dict.fromkeys(p.whole for p in passages)) for passages in (evidence, rejected))
    return Search(query=query, question=question, evidence=kept, rejected=dropped)


def retrieve(retriever: Retriever, searches: Sequence[Search], k: int) -> list[list[Hit]]:
    """Leaves out what was turned down or is not admitted. It looks ever deeper, so a filter suits any Retriever."""
    found: dict[Search, list[Hit]] = {}
    waiting, depth = list(searches), k + max((len(search.rejected) for search in searches), default=0)
    while waiting:
        rankings = list(zip(waiting, retriever.retrieve(waiting, depth), strict=True))
        for s, hits in rankings:
            admitted = [hit for hit in hits if hit.passage not in s.rejected and s.question.admits(hit.passage)]
            found[s] = [Hit(passage=s.question.placed(hit.passage), score=hit.score) for hit in admitted[:k]]
        waiting, depth = [s for s, hits in rankings if len(found[s]) < k and len(hits) == depth], 8 * depth
    return [found[search] for search in searches]


def search_round(
    retriever: Retriever, refiner: Refiner, searches: Sequence[Search], *, candidates: int, keep: int
) -> list[Round]:
    # Samples of one question often ask the same thing.
    distinct = list(dict.fromkeys(searches))
    found = retrieve(retriever, distinct, max(candidates, keep))
    ranked = dict(zip(distinct, refiner.refine(distinct, found), strict=True))
    rounds = [
        Round(query=s.query, candidates=tuple(ranked[s]), kept=tuple(hit.passage for hit in ranked[s][:keep]))
        for s in searches
    ]
    if watcher := _watcher.get():
        for search, round_ in zip(searches, rounds, strict=True):
            watcher(search.question, round_)
    return rounds


@dataclass(kw_only=True)
class Searcher:
    """An agent that searches in rounds has these parts, and plays a round in this way."""

    retriever: Retriever
    refiner: Refiner
    answerer: Answering | None
    candidates: PositiveInt = 10
    """Hits that the Retriever hands to the Refiner."""
    keep: PositiveInt = 1
    """Passages that the Refiner passes on."""

    def play_round(self, monologues: Sequence[Monologue], queries: Sequence[str]) -> None:
        searches = [
            next_search(m.question, query, m.trail, _turned_down(m))
            for m, query in zip(monologues, queries, strict=True)
        ]
        rounds = search_round(self.retriever, self.refiner, searches, candidates=self.candidates, keep=self.keep)
        for monologue, round_ in zip(monologues, rounds, strict=True):
            monologue.rounds.append(round_)


def _turned_down(monologue: Monologue) -> list[Passage]:
    """A passage that did not answer one sub-question may answer the next, so it is kept out only until then."""
    rounds = takewhile(lambda r: r.rejected, reversed(monologue.rounds))
    return [passage for r in rounds for passage in (r.kept if r.followed is None else r.kept[:1])]
