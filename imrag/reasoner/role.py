"""The Questioner and the Answerer each have a model and a prompt budget, and generate in batches."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from pydantic import PositiveInt

from imrag.errors import ConfigError, ModelError
from imrag.models.decoding import decode
from imrag.models.language_model import Ids, LanguageModel
from imrag.models.pool import Models
from imrag.models.prompts import Prompt, Show, fit
from imrag.types import Monologue, Passage, Transition


@dataclass(kw_only=True, eq=False)
class RoleSettings:
    models: Models
    model: str
    lora_rank: PositiveInt | None = None
    max_prompt_tokens: PositiveInt = 512
    max_new_tokens: PositiveInt = 32
    batch_size: PositiveInt = 32

    def __post_init__(self) -> None: ...


class Role(RoleSettings, ABC):
    name: ClassVar[str]
    frozen: ClassVar[bool] = False
    """A role that is only ever prompted needs no copy of its own."""
    model: LanguageModel  # type: ignore[assignment]
    """The config gives a name, and the loaded model takes its place."""
    sampler: Callable[[list[Ids]], list[Transition]] | None = None
    """Where set, a trainer's own engine does the sampling."""

    def __post_init__(self) -> None:
        name = str(self.model)
        if self.frozen:
            self.model = self.models.frozen_language_model(name)
        else:
            self.model = self.models.language_model(name, self.name, self.lora_rank)
        if not self.model.can_read(self.max_prompt_tokens, self.max_new_tokens):
            raise ConfigError(
                f"{self.name}.max_prompt_tokens={self.max_prompt_tokens} and {self.name}.max_new_tokens="
                f"{self.max_new_tokens} exceed the {self.model.max_positions} positions of {name}"
            )

    @abstractmethod
    def render(self, monologue: Monologue, show: Show) -> str: ...

    def passages(self, monologue: Monologue) -> list[Passage]:
        """Returns those that `render` shows."""
        return monologue.evidence

    def prompt(self, monologue: Monologue) -> Prompt:
        prompt = fit(
            partial(self.render, monologue), self.passages(monologue), self.model.tokenizer, self.max_prompt_tokens
        )
        if not self.model.can_read(len(prompt.ids), self.max_new_tokens):
            raise ModelError(f"question {monologue.question.id} is too long for the {self.name}'s model")
        return prompt

    def target(self, text: str) -> Ids:
        return self.model.tokenizer.target(text, self.max_new_tokens)

    def write(self, monologues: Sequence[Monologue], temperature: float = 0.0) -> list[tuple[str, Transition]]:
        """Generates the next text of each monologue, and adds its tokens to the monologue's usage."""
        prompts = [self.prompt(monologue) for monologue in monologues]
        ids, most = [prompt.ids for prompt in prompts], self.max_new_tokens
        if temperature and self.sampler is not None:
            transitions = self.sampler(ids)
        else:
            transitions = decode(
                self.model, ids, max_new_tokens=most, batch_size=self.batch_size, temperature=temperature
            )
        written = []
        for monologue, prompt, transition in zip(monologues, prompts, transitions, strict=True):
            monologue.usage.add(transition, trimmed=prompt.trimmed)
            written.append((self.model.tokenizer.decode(transition.action_ids, prompt.text), transition))
        return written
