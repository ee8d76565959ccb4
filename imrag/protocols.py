"""A component offers one of these interfaces, to be named by a `_target_`. Every call takes a batch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from imrag.types import Hit, Labels, Monologue, Passage, Payout, Question


@dataclass(frozen=True, kw_only=True)
class Search:
    query: str
    question: Question
    evidence: tuple[Passage, ...] = ()
    """A Retriever does not return these passages, which have been kept already."""
    rejected: tuple[Passage, ...] = ()
    """The Questioner has turned these down. The round drops them from the candidates."""


class Retriever(Protocol):
    def retrieve(self, searches: Sequence[Search], k: int) -> list[list[Hit]]:
        """Returns up to k hits for each search, best first."""


class Refiner(Protocol):
    def refine(self, searches: Sequence[Search], candidates: Sequence[Sequence[Hit]]) -> list[list[Hit]]:
        """Returns each search's candidates, best first."""


class Answering(Protocol):
    def answer(self, monologues: Sequence[Monologue]) -> None:
        """Set each monologue's answer, from its evidence."""


class Agent(Protocol):
    def run(self, questions: Sequence[Question]) -> list[Monologue]:
        """Returns a finished monologue for each question."""


@runtime_checkable
class SearchingAgent(Agent, Protocol):
    """An agent whose Questioner can be trained."""

    max_rounds: int
    learned_stopping: bool
    writes_first_query: bool

    def search(
        self, questions: Sequence[Question], temperature: float = 0.0, cap: int | None = None
    ) -> list[Monologue]:
        """Returns monologues without answers. A temperature above 0 samples the actions; `cap` lowers `max_rounds`."""

    def play_round(self, monologues: Sequence[Monologue], queries: Sequence[str]) -> None:
        """Add a round to each monologue, with a query that the caller chose."""


class Reward(Protocol):
    def __call__(self, monologues: Sequence[Monologue], labels: Sequence[Labels]) -> list[Payout]: ...
