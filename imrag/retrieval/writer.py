"""A frozen language model, for the Retrievers, Refiners and rewards that prompt one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from imrag.errors import ConfigError, ModelError
from imrag.models.chat import Chat
from imrag.models.decoding import decode
from imrag.models.identity import identity
from imrag.models.pool import Models
from imrag.models.prompts import Task, fit
from imrag.runtime.files import digest
from imrag.runtime.memo import cached

_CHARACTERS_PER_TOKEN = 4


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
                f"max_prompt_tokens={self.max_prompt_tokens} and max_new_tokens={self.max_new_tokens} "
                f"exceed the {self._model.max_positions} positions of {self.model}"
            )

    def write(self, tasks: Sequence[Task]) -> list[str]:
        tokenizer = self._tokenizer
        prompts = [fit(render, passages, tokenizer, self.max_prompt_tokens) for render, passages in tasks]
        ids = [prompt.ids for prompt in prompts]
        if not all(self._model.can_read(len(prompt), self.max_new_tokens) for prompt in ids):
            raise ModelError(f"a question and its titles alone are too long for {self._model.name}")
        written = decode(self._model, ids, max_new_tokens=self.max_new_tokens, batch_size=self.batch_size)
        return [tokenizer.decode(t.action_ids, prompt.text) for t, prompt in zip(written, prompts, strict=True)]


class CachedWriter:
    """Writes with a local model or, given a `url`, with a served one. Each prompt is answered only once."""

    def __init__(
        self,
        *,
        models: Models,
        model: str = "google/flan-t5-base",
        max_prompt_tokens: PositiveInt = 512,
        max_new_tokens: PositiveInt = 32,
        batch_size: PositiveInt = 16,
        url: str | None = None,
        extra_body: dict[str, Any] | None = None,
        concurrency: PositiveInt = 8,
        timeout: PositiveFloat = 120.0,
        retries: NonNegativeInt = 3,
    ) -> None:
        shared: dict[str, Any] = {"model": model, "max_new_tokens": max_new_tokens}
        if url is None:
            local = Writer(**shared, models=models, max_prompt_tokens=max_prompt_tokens, batch_size=batch_size)
            self._write = local.write
        else:
            shared |= {"concurrency": concurrency, "timeout": timeout, "retries": retries}
            budget = _CHARACTERS_PER_TOKEN * max_prompt_tokens
            chat = Chat(**shared, url=url, max_prompt_characters=budget, extra_body=extra_body or {})
            self._write = lambda tasks: [reply.text for reply in chat.replies(tasks)]
        self.version = digest([model if url else identity(model), max_prompt_tokens, max_new_tokens, extra_body or {}])
        """It names what decides the text, wherever the model runs."""
        self._cache = models.cache / "texts" / f"{digest([self.version, url or models.hardware.cache_key])}.sqlite"

    def write(self, tasks: Sequence[Task]) -> list[str]:
        prompts = [render(str) for render, _ in tasks]
        by_prompt = dict(zip(prompts, tasks, strict=True))
        return cached(self._cache, prompts, lambda missing: self._write([by_prompt[prompt] for prompt in missing]))
