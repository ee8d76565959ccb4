"""The Reasoner: a language model that reads monologues, as the Questioner or as the Answerer."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import partial

from pydantic import PositiveInt

from imrag.models.generator import TextGenerator
from imrag.models.language_model import LanguageModel
from imrag.models.prompts import Prompt, Request, Show
from imrag.types import Monologue, Passage


@dataclass(kw_only=True, eq=False)
class Reasoner(TextGenerator, ABC):
    @abstractmethod
    def render(self, monologue: Monologue, show: Show) -> str: ...

    def passages(self, monologue: Monologue) -> list[Passage]:
        """Returns the passages that `render` shows."""
        return monologue.evidence

    def request(self, monologue: Monologue) -> Request:
        name = f"question {monologue.question.id}"
        return Request(partial(self.render, monologue), self.passages(monologue), monologue.usage, name)

    def prompt(self, monologue: Monologue) -> Prompt:
        return self.fit(self.request(monologue))


@dataclass(kw_only=True, eq=False)
class TrainableReasoner(Reasoner):
    """The Questioner or the Answerer. Those with adapters on the same `model` share one base."""

    lora_rank: PositiveInt | None = 16
    """null trains the whole model."""

    def load(self) -> LanguageModel:
        return self.models.language_model(self.model, self.name, self.lora_rank)
