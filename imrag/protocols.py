"""A component offers one of these interfaces, to be named by a `_target_`. Every call takes a batch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from imrag.types import Hit, Labels, Monologue, Passage, Payout, Question, Transition


@dataclass(frozen=True, kw_only=True)
class Search:
    query: str
    question: Question
    evidence: tuple[Passage, ...] = ()
    """A Retriever does not return these passages, which have been kept already."""
    rejected: tuple[Passage, ...] = ()
    """The Questioner has turned these down. The round drops them from the candidates."""


@dataclass(frozen=True, kw_only=True)
class Action:
    query: str | None = None
    """None ends the search."""
    answer: str | None = None
    """The policy's own answer. Without one, the Answerer gives it."""
    thought: str = ""
    note: str = ""
    """The answer to the last round's query."""
    followed: int | None = None
    comparison: str | None = None
    valid: bool = True
    transition: Transition | None = None


class Policy(Protocol):
    def act(self, monologues: Sequence[Monologue], temperature: float = 0.0) -> list[Action]:
        """Returns each monologue's next action. A temperature above 0 samples it."""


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


class Reward(Protocol):
    def __call__(self, monologues: Sequence[Monologue], labels: Sequence[Labels]) -> list[Payout]: ...


@dataclass(frozen=True)
class RewardMix:
    """Rewards by name, each with its weight."""

    terms: Mapping[str, tuple[float, Reward]]

    def needs(self, what: str) -> bool:
        """A reward declares `needs_gold` and the like as class attributes. It needs labels unless it says not."""
        return any(getattr(reward, f"needs_{what}", what == "labels") for _, reward in self.terms.values())

    def plus(self, name: str, reward: Reward, weight: float = 1.0) -> "RewardMix":
        return RewardMix({**self.terms, name: (weight, reward)})

    def __call__(self, monologues: Sequence[Monologue], labels: Sequence[Labels]) -> list[dict[str, Payout]]:
        """Returns each term's weighted payout for each monologue."""
        paid: list[dict[str, Payout]] = [{} for _ in monologues]
        for name, (weight, reward) in self.terms.items():
            for parts, payout in zip(paid, reward(monologues, labels), strict=True):
                parts[name] = Payout(rounds=tuple(weight * r for r in payout.rounds), final=weight * payout.final)
        return paid
