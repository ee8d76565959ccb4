"""Stand-ins for the Questioner that learn nothing, to show what learned queries add to the loop."""

from collections.abc import Sequence

from imrag.protocols import Action
from imrag.types import Monologue


class FixedQueries:
    """Searches until the cap with the question, followed if `add_passage` by the passage kept last."""

    def __init__(self, *, add_passage: bool = False) -> None:
        self._add_passage = add_passage

    def act(self, monologues: Sequence[Monologue], temperature: float = 0.0) -> list[Action]:
        return [
            Action(query=" ".join([m.question.text, *map(str, m.evidence[-1:] if self._add_passage else [])]))
            for m in monologues
        ]
