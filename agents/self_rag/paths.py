"""A path of the beam: the segments written so far, and how it becomes a monologue."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Literal

from imrag.protocols import Search
from imrag.retrieval.rounds import next_search
from imrag.types import Monologue, Passage, Question, Round, StopReason

from .transcript import Turn

Decision = Literal["retrieve", "continue", "no_retrieval"]


@dataclass(frozen=True, kw_only=True)
class Segment:
    """A sentence of Self-RAG's output, with its reflections. A score is None where its token does not occur."""

    text: str
    decision: Decision
    p_retrieve: float
    title: str | None
    passage_id: str | None
    """The passage that it cites."""
    fluency: float
    """The geometric mean of its tokens' probabilities."""
    relevance: float | None
    support: float | None
    utility: float | None
    score: float
    tokens: tuple[str, ...]
    """The reflection tokens that were written."""
    rivals: "tuple[Segment, ...]" = ()
    """The candidates from the same search's other passages."""


def search_after(question: Question, turns: Sequence[Turn]) -> Search:
    """Searches with the question and the previous segment, for passages that are not yet used."""
    query = f"{question.text} {turns[-1].text}" if turns else question.text
    return next_search(question, query, (turn.passage for turn in turns if turn.passage))


@dataclass(frozen=True, kw_only=True)
class Path:
    monologue: Monologue
    next_decision: Sequence[float]
    """The Retrieve group's probabilities."""
    turns: tuple[Turn, ...] = ()
    segments: tuple[Segment, ...] = ()
    rounds: tuple[Round, ...] = ()
    runners_up: tuple[Passage, ...] = ()
    """The other passages that its last search tried, with the best-scoring first."""
    stop: StopReason | None = None

    @property
    def score(self) -> float:
        return fmean(segment.score for segment in self.segments)

    @property
    def passage(self) -> Passage | None:
        return self.turns[-1].passage if self.turns else None

    def finish(self, *, whole_text: bool) -> None:
        """Make this path its monologue's. The searches that other paths made stay there as abandoned."""
        monologue = self.monologue
        monologue.rounds, monologue.segments = list(self.rounds), list(self.segments)
        for taken in self.rounds:
            unkept = [replace(round_, kept=taken.kept) for round_ in monologue.abandoned]
            del monologue.abandoned[unkept.index(taken)]
        monologue.stop = self.stop if self.rounds or monologue.abandoned else StopReason.NO_SEARCH
        monologue.answer = " ".join(turn.text for turn in self.turns) if whole_text else self.turns[-1].text
