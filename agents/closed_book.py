"""Closed book: the Answerer alone, with no search."""

from collections.abc import Sequence

from imrag.errors import ConfigError
from imrag.reasoner.answerer import Answerer
from imrag.types import Monologue, Question, StopReason


class ClosedBook:
    """Answers without searching."""

    def __init__(self, *, answerer: Answerer | None) -> None:
        if answerer is None:
            raise ConfigError("agent=closed_book has nothing to do with answerer=none")
        self.answerer = answerer

    def run(self, questions: Sequence[Question]) -> list[Monologue]:
        monologues = [Monologue(question=question, stop=StopReason.NO_SEARCH) for question in questions]
        self.answerer.answer(monologues)
        return monologues
