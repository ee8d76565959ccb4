"""The Questioner: notes what the last round found, and writes the next query or decides to answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from pydantic import PositiveInt

from imrag.models.prompts import Show
from imrag.protocols import Action
from imrag.reasoner.actions import ANSWER_NOW, filled, parse, search_for
from imrag.reasoner.prompts import questioner_prompt
from imrag.reasoner.reasoner import TrainableReasoner
from imrag.types import NOT_FOUND, Monologue, Transition

Demonstration = Sequence[tuple[Monologue, Action]]
"""Each state of a monologue with the action to take in it. In a query, `#1` stands for the first note."""


@dataclass(kw_only=True, eq=False)
class Questioner(TrainableReasoner):
    name = "questioner"
    follows_runners_up: ClassVar[bool] = False
    gives_answers: ClassVar[bool] = False

    model: str = "google/flan-t5-small"
    max_new_tokens: PositiveInt = 48
    batch_size: PositiveInt = 64

    def act(self, monologues: Sequence[Monologue], temperature: float = 0.0) -> list[Action]:
        replies = self.generate([*map(self.request, monologues)], temperature)
        return [self.parse(reply.text, m, reply.transition) for m, reply in zip(monologues, replies, strict=True)]

    def parse(self, text: str, monologue: Monologue, transition: Transition | None) -> Action:
        return parse(text, transition)

    def format(self, action: Action, monologue: Monologue) -> str:
        """Writes an action as `parse` reads it."""
        text = ANSWER_NOW if action.query is None else search_for(filled(action.query, notes_so_far(monologue, action)))
        thought = action.note or action.thought
        return f"thought: {thought} {text}" if thought else text

    def training_examples(self, steps: Demonstration) -> list[Sequence[Sequence[int]]]:
        """Returns the ids of each prompt and its target."""
        return [(self.prompt(state).ids, self.target(self.format(action, state))) for state, action in steps]


@dataclass(kw_only=True, eq=False)
class KeywordQuestioner(Questioner):
    """Reads every passage so far, and takes no notes. Stored runs of version 0.1 use it."""

    show_queries: bool = True

    def render(self, monologue: Monologue, show: Show) -> str:
        return questioner_prompt(monologue, show, with_queries=self.show_queries)


def notes_so_far(monologue: Monologue, action: Action) -> list[str]:
    notes = [*(round_.note for round_ in monologue.rounds), action.note]
    return [note for note in notes if note not in ("", NOT_FOUND)]
