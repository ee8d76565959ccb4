"""A frozen language model, for the Refiners that prompt one."""

from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import PositiveInt

from imrag.errors import ConfigError, ModelError
from imrag.models.decoding import decode
from imrag.models.pool import Models
from imrag.models.prompts import Task, fit


@dataclass(kw_only=True)
class Writer:
    models: Models
    model: str = "google/flan-t5-base"
    max_prompt_tokens: PositiveInt = 512
    max_new_tokens: PositiveInt = 32
    batch_size: PositiveInt = 8

    def __post_init__(self) -> None:
        self._model = self.models.frozen_language_model(self.model)
        self._tokenizer = self._model.tokenizer
        if not self._model.can_read(self.max_prompt_tokens, self.max_new_tokens):
            raise ConfigError(
                f"the Refiner's max_prompt_tokens={self.max_prompt_tokens} and max_new_tokens={self.max_new_tokens} "
                f"exceed the {self._model.max_positions} positions of {self.model}"
            )

    def write(self, tasks: Sequence[Task]) -> list[str]:
        tokenizer = self._tokenizer
        prompts = [fit(render, passages, tokenizer, self.max_prompt_tokens) for render, passages in tasks]
        ids = [prompt.ids for prompt in prompts]
        if not all(self._model.can_read(len(prompt), self.max_new_tokens) for prompt in ids):
            raise ModelError(f"a question and its titles alone are too long for the Refiner's {self._model.name}")
        written = decode(self._model, ids, max_new_tokens=self.max_new_tokens, batch_size=self.batch_size)
        return [tokenizer.decode(t.action_ids, prompt.text) for t, prompt in zip(written, prompts, strict=True)]
