"""The Questioner: writes the next query, or decides to answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import torch

from imrag.models.batching import map_by_length
from imrag.models.prompts import Show
from imrag.reasoner.actions import Action, parse
from imrag.reasoner.prompts import questioner_prompt
from imrag.reasoner.role import Role
from imrag.types import Monologue, Transition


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

    @torch.no_grad()
    def values(self, monologues: Sequence[Monologue]) -> list[float]:
        """Returns the value head's estimate for the state that each monologue is in."""
        asked = [
            Transition(prompt_ids=self.prompt(monologue).ids, action_ids=self.target("")) for monologue in monologues
        ]
        prompts = [transition.prompt_ids for transition in asked]
        return [
            float(row[0])
            for row in map_by_length(lambda b: self.model.score(b).values, asked, prompts, self.batch_size)
        ]
