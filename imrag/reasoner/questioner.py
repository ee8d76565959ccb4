"""The Questioner: writes the next query, or decides to answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from imrag.models.prompts import Show
from imrag.reasoner.actions import Action, parse
from imrag.reasoner.prompts import questioner_prompt
from imrag.reasoner.role import Role
from imrag.types import Monologue


class Policy(Protocol):
    def act(self, monologues: Sequence[Monologue], temperature: float = 0.0) -> list[Action]: ...


@dataclass(kw_only=True, eq=False)
class Questioner(Role):
    """Without `show_queries`, samples that found the same passages share a prompt, which is then read once."""

    name = "questioner"
    show_queries: bool = True

    def render(self, monologue: Monologue, show: Show) -> str:
        return questioner_prompt(monologue, show, with_queries=self.show_queries)

    def act(self, monologues: Sequence[Monologue], temperature: float = 0.0) -> list[Action]:
        return [parse(text, transition) for text, transition in self.write(monologues, temperature)]
