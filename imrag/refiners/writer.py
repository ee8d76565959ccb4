"""A frozen language model, for the Refiners that prompt one."""

from collections.abc import Sequence

from imrag.errors import ConfigError, ModelError
from imrag.models.decoding import decode
from imrag.models.pool import Models
from imrag.models.prompts import Task, fit


class Writer:
    def __init__(
        self, models: Models, model: str, *, max_prompt_tokens: int, max_new_tokens: int, batch_size: int
    ) -> None:
        self._model = models.frozen_language_model(model)
        self._max_prompt_tokens, self._max_new_tokens, self._batch_size = max_prompt_tokens, max_new_tokens, batch_size
        if not self._model.can_read(max_prompt_tokens, max_new_tokens):
            raise ConfigError(
                f"the Refiner's max_prompt_tokens={max_prompt_tokens} and max_new_tokens={max_new_tokens} "
                f"exceed the {self._model.max_positions} positions of {model}"
            )

    def __call__(self, tasks: Sequence[Task]) -> list[str]:
        tokenizer = self._model.tokenizer
        prompts = [fit(render, passages, tokenizer, self._max_prompt_tokens) for render, passages in tasks]
        if not all(self._model.can_read(len(prompt.ids), self._max_new_tokens) for prompt in prompts):
            raise ModelError(f"a question and its titles alone are too long for the Refiner's {self._model.name}")
        written = decode(
            self._model, [p.ids for p in prompts], max_new_tokens=self._max_new_tokens, batch_size=self._batch_size
        )
        return [tokenizer.decode(t.action_ids, prompt.text) for t, prompt in zip(written, prompts, strict=True)]
