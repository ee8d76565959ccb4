"""The Questioner: writes the next query, or decides to answer."""

from collections.abc import Sequence
from typing import Protocol

from pydantic import PositiveInt

from imrag.models.pool import Models
from imrag.models.prompts import Show
from imrag.reasoner.actions import Action, parse
from imrag.reasoner.prompts import questioner_prompt
from imrag.reasoner.role import Role
from imrag.types import Monologue


class Policy(Protocol):
    def act(self, monologues: Sequence[Monologue], temperature: float = 0.0) -> list[Action]: ...


class Questioner(Role):
    """Without `show_queries`, samples that found the same passages share a prompt, which is then read once."""

    name = "questioner"

    def __init__(
        self,
        *,
        models: Models,
        model: str,
        lora_rank: PositiveInt | None = None,
        max_prompt_tokens: PositiveInt = 512,
        max_new_tokens: PositiveInt = 32,
        batch_size: PositiveInt = 32,
        show_queries: bool = True,
    ) -> None:
        super().__init__(
            models=models,
            model=model,
            lora_rank=lora_rank,
            max_prompt_tokens=max_prompt_tokens,
            max_new_tokens=max_new_tokens,
            batch_size=batch_size,
        )
        self._show_queries = show_queries

    def render(self, monologue: Monologue, show: Show) -> str:
        return questioner_prompt(monologue, show, with_queries=self._show_queries)

    def act(self, monologues: Sequence[Monologue], temperature: float = 0.0) -> list[Action]:
        return [parse(text, transition) for text, transition in self.write(monologues, temperature)]
