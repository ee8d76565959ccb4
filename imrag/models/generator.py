"""Generates and scores text with a language model, whether it is loaded here or served."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, ClassVar

import torch
from pydantic import PositiveInt

from imrag.errors import ConfigError, ModelError
from imrag.models.batching import map_by_length
from imrag.models.chat import Chat, Reply, ServerSettings
from imrag.models.decoding import decode
from imrag.models.identity import identity
from imrag.models.language_model import Ids, LanguageModel
from imrag.models.pool import Models
from imrag.models.prompts import Prompt, Request, Show, fit, fit_characters
from imrag.models.thinking import split_thinking
from imrag.runtime import progress
from imrag.runtime.files import digest
from imrag.runtime.memo import cached
from imrag.types import Transition

_BRIEFLY = "Reply with the answer alone: a name, a few words, yes or no."
_LABEL = re.compile(r"\A\W*(short )?answer:", re.IGNORECASE)
_CHARACTERS_PER_TOKEN = 4
_SCORED_TOKENS = 96
# A served model's "no" still leaves other scores to tell its replies apart.
_LEAST_PROBABILITY = 1e-4


@dataclass(kw_only=True, eq=False)
class TextGenerator(ServerSettings):
    """A language model with its budgets. It is loaded here, unless `url` names a server."""

    name: ClassVar[str] = "writer"

    models: Models
    model: str = "google/flan-t5-base"
    max_prompt_tokens: PositiveInt = 512
    """Longer prompts lose sentences from their longest passages."""
    max_prompt_characters: PositiveInt | None = None
    """The same for a server; by default four for each token."""
    max_new_tokens: PositiveInt = 32
    batch_size: PositiveInt = 16
    sampler: Callable[[list[Ids]], list[Transition]] | None = field(default=None, init=False)
    remembers: bool = field(default=True, init=False)

    def __post_init__(self) -> None:
        self.server = Chat(self) if self.url else None
        if self.server is None and not self.language_model.can_read(self.max_prompt_tokens, self.max_new_tokens):
            raise ConfigError(
                f"{self.name}.max_prompt_tokens={self.max_prompt_tokens} and {self.name}.max_new_tokens="
                f"{self.max_new_tokens} exceed the {self.language_model.max_positions} positions of {self.model}"
            )

    @cached_property
    def language_model(self) -> LanguageModel:
        if self.url:
            raise ConfigError(f"this needs the {self.name}'s weights, which the server at {self.url} does not give")
        return self.load()

    def load(self) -> LanguageModel:
        return self.models.frozen_language_model(self.model)

    @property
    def prompt_characters(self) -> int:
        """A server's tokenizer is unknown, so its budget is in characters."""
        return self.max_prompt_characters or _CHARACTERS_PER_TOKEN * self.max_prompt_tokens

    def fit(self, request: Request, new_tokens: int | None = None) -> Prompt:
        model = self.language_model
        prompt = fit(request.render, request.passages, model.tokenizer, self.max_prompt_tokens)
        if not model.can_read(len(prompt.ids), new_tokens or self.max_new_tokens):
            raise ModelError(f"{request.name} is too long for the {self.name}'s model, {self.model}")
        return prompt

    def target(self, text: str) -> Ids:
        return self.language_model.tokenizer.target(text, self.max_new_tokens)

    def generate(
        self, requests: Sequence[Request], temperature: float = 0.0, *, at_least: int = 0, log_probs: bool = False
    ) -> list[Reply]:
        """`at_least` raises a local model's `max_new_tokens`. `log_probs` asks a server for them."""
        if self.server is None:
            replies = self._generate_locally(requests, temperature, max(at_least, self.max_new_tokens))
        else:
            prompts = [fit_characters(request, self.prompt_characters) for request in requests]
            fields: dict[str, Any] = {"max_tokens": self.max_new_tokens, "temperature": temperature}
            fields |= {"logprobs": True} if log_probs else {}
            served = self.server.replies([[{"role": "user", "content": text}] for text, _ in prompts], **fields)
            replies = [replace(reply, trimmed=trimmed) for reply, (_, trimmed) in zip(served, prompts, strict=True)]
        for request, reply in zip(requests, replies, strict=True):
            request.usage.count(reply.read, reply.written, trimmed=reply.trimmed)
        return replies

    def _generate_locally(self, requests: Sequence[Request], temperature: float, most: int) -> list[Reply]:
        model, prompts = self.language_model, [self.fit(request, most) for request in requests]
        ids, replies = [prompt.ids for prompt in prompts], []
        transitions = self.decode(ids, temperature, most) if temperature else self._decode_once(ids, most)
        for prompt, transition in zip(prompts, transitions, strict=True):
            thought, text = split_thinking(model.tokenizer.decode(transition.action_ids, prompt.text))
            cut = transition.action_ids[-1] not in model.end_ids
            if thought and cut and not (text or temperature):
                raise ModelError(f"{self.model} spent {self.name}.max_new_tokens={most} on thinking; raise that key")
            replies.append(
                Reply(
                    text=text,
                    thought=thought,
                    read=len(prompt.ids),
                    written=len(transition.action_ids),
                    trimmed=prompt.trimmed,
                    cut=cut,
                    log_probs=() if thought else transition.log_probs,
                    transition=transition,
                )
            )
        return replies

    def _decode_once(self, prompts: list[Ids], most: int) -> list[Transition]:
        """Greedy actions are kept on disk, since seeds, ablations and other readers mostly meet the same prompts."""
        if not (self.remembers and prompts):
            return self.decode(prompts, 0.0, most)
        model, hardware = self.language_model, self.models.hardware
        name = digest([model.checkpoint, model.changes(), most, str(hardware.dtype), *hardware.cache_key])

        def write(missing: list[Ids]) -> list[Any]:
            return [[t.action_ids, t.log_probs, t.entropies] for t in self.decode(missing, 0.0, most)]

        kept = cached(self.models.cache / "actions" / f"{name}.sqlite", prompts, write)
        return [
            Transition(prompt_ids=prompt, action_ids=tuple(ids), log_probs=tuple(logs), entropies=tuple(entropies))
            for prompt, (ids, logs, entropies) in zip(prompts, kept, strict=True)
        ]

    def decode(self, prompts: list[Ids], temperature: float, most: int, **options: Any) -> list[Transition]:
        if temperature and self.sampler is not None:
            return self.sampler(prompts)
        options |= {"max_new_tokens": most, "batch_size": self.batch_size}
        return decode(self.language_model, prompts, temperature=temperature, **options)

    def generate_briefly(self, requests: Sequence[Request], *, log_probs: bool = False) -> list[Reply]:
        """Generates a few words. A served chat model has to be told so."""
        if self.server is None:
            return self.generate(requests)
        brief = [replace(request, render=partial(_briefly, request.render)) for request in requests]
        replies = list(map(short_answer, self.generate(brief, log_probs=log_probs)))
        if any(reply.endless for reply in replies):
            progress.warn(
                f"{self.model} does not come to an end, so its cut replies count as no answer; it may be thinking"
            )
        return [replace(reply, text="") if reply.endless else reply for reply in replies]

    @cached_property
    def cache_key(self) -> str:
        """The model and its generation settings."""
        model = self.model if self.url else identity(self.model)
        return digest([model, self.max_prompt_tokens, self.max_new_tokens, self.extra_body])

    def generate_cached(self, requests: Sequence[Request]) -> list[str]:
        """Keeps each text on disk, so the model must be frozen."""
        name = digest([self.cache_key, self.url or self.models.hardware.cache_key])
        prompts = [request.render(str) for request in requests]
        by_prompt = dict(zip(prompts, requests, strict=True))

        def generate(missing: list[str]) -> list[str]:
            return [reply.text for reply in self.generate([by_prompt[prompt] for prompt in missing])]

        return cached(self.models.cache / "texts" / f"{name}.sqlite", prompts, generate)

    def log_likelihoods(self, requests: Sequence[Request], texts: Sequence[str]) -> list[float]:
        """Returns each text's log-probability. A server cannot score a text, so there all tie."""
        if self.server is not None:
            return [0.0] * len(requests)
        targets = [[self.language_model.tokenizer.target(text, _SCORED_TOKENS)] for text in texts]
        return [float(log_probs.sum()) for (log_probs,) in self.score(requests, targets)]

    def log_p_yes(self, requests: Sequence[Request]) -> list[float]:
        if self.server is not None:
            return list(map(_log_p_yes, self.generate_briefly(requests, log_probs=True)))
        spellings = dict.fromkeys(tuple(self.language_model.tokenizer.encode(word)) for word in ("Yes", "yes"))
        scored = self.score(requests, [list(spellings)] * len(requests))
        return [float(torch.stack([log_probs.sum() for log_probs in each]).logsumexp(0)) for each in scored]

    @torch.no_grad()
    def score(self, requests: Sequence[Request], targets: Sequence[Sequence[Ids]]) -> list[list[torch.Tensor]]:
        """Returns the log-probabilities of the tokens of each request's targets."""
        asked = []
        for request, own in zip(requests, targets, strict=True):
            prompt = self.fit(request, max(map(len, own)))
            request.usage.count(len(prompt.ids) + sum(map(len, own)), 0, trimmed=prompt.trimmed)
            asked.append([Transition(prompt_ids=prompt.ids, action_ids=target) for target in own])
        distinct = list(dict.fromkeys(transition for own in asked for transition in own))
        score, prompts = self.language_model.score, [transition.prompt_ids for transition in distinct]
        scored = map_by_length(lambda batch: score(batch, int8=True).log_probs, distinct, prompts, self.batch_size)
        known = dict(zip(distinct, scored, strict=True))
        return [[known[transition] for transition in own] for own in asked]


def as_generator(key: str, component: object) -> TextGenerator:
    if not isinstance(component, TextGenerator):
        raise ConfigError(f"this agent prompts its {key}, which must be a language model, as plain and openai are")
    return component


def short_answer(reply: Reply) -> Reply:
    """Keeps the first line, without a label or Markdown's emphasis."""
    first, _, rest = _LABEL.sub("", reply.text).strip("* \n").partition("\n")
    return replace(reply, text=first.strip("* "), cut=reply.cut and not rest)


def _briefly(render: Callable[[Show], str], show: Show) -> str:
    return f"{_BRIEFLY}\n{render(show)}"


def _log_p_yes(reply: Reply) -> float:
    """The first token's probability stands for that of the reply's word, and the rest for the other word."""
    sure = math.exp(reply.log_probs[0]) if reply.log_probs else 1.0
    p_yes = sure if re.match(r"\W*yes\b", reply.text, re.IGNORECASE) else min(sure, 1 - sure)
    return math.log(max(p_yes, _LEAST_PROBABILITY))
