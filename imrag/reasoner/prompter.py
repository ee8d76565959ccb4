"""Puts a method's own prompts to an Answerer's model, whether that is local or served."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import torch

from imrag.errors import ConfigError, ModelError
from imrag.models.batching import map_by_length
from imrag.models.chat import Chat, Reply
from imrag.models.decoding import decode
from imrag.models.prompts import Prompt, Show, fit
from imrag.reasoner.role import Role
from imrag.reasoner.served import BRIEFLY, short_answer
from imrag.types import Monologue, Passage, Transition

_SENTENCE_TOKENS = 48
# A served model's "no" still leaves the other scores to tell its drafts apart.
_LEAST_PROBABILITY = 1e-4


@dataclass(frozen=True)
class Request:
    monologue: Monologue
    """The tokens count towards its usage."""
    render: Callable[[Show], str]
    passages: Sequence[Passage] = ()
    """These are trimmed to fit the prompt."""


@dataclass(frozen=True)
class LocalPrompter:
    role: Role

    def write(self, requests: Sequence[Request]) -> list[Reply]:
        """Generates a sentence or two for each."""
        return self._generate(requests, max(_SENTENCE_TOKENS, self.role.max_new_tokens))

    def answer(self, requests: Sequence[Request]) -> list[Reply]:
        """Generates a few words for each."""
        return self._generate(requests, self.role.max_new_tokens)

    def log_likelihoods(self, requests: Sequence[Request], texts: Sequence[str]) -> list[float]:
        """Returns the mean log-probability of each text's tokens, as the reply to its request."""
        most = 2 * _SENTENCE_TOKENS
        scored = self._score(requests, [[self.role.model.tokenizer.target(text, most)] for text in texts], most)
        return [float(log_probs.mean()) for (log_probs,) in scored]

    def log_p_yes(self, requests: Sequence[Request]) -> list[float]:
        spellings = [tuple(self.role.model.tokenizer.encode(word)) for word in ("Yes", "yes")]
        scored = self._score(requests, [list(dict.fromkeys(spellings))] * len(requests), max(map(len, spellings)))
        return [float(torch.stack([log_probs.sum() for log_probs in each]).logsumexp(0)) for each in scored]

    def _prompt(self, request: Request, new_tokens: int) -> Prompt:
        prompt = fit(request.render, request.passages, self.role.model.tokenizer, self.role.max_prompt_tokens)
        if not self.role.model.can_read(len(prompt.ids), new_tokens):
            raise ModelError(
                f"question {request.monologue.question.id} leaves the {self.role.name}'s model no room for "
                f"{new_tokens} more tokens; lower its max_prompt_tokens"
            )
        return prompt

    def _generate(self, requests: Sequence[Request], most: int) -> list[Reply]:
        model, prompts = self.role.model, [self._prompt(request, most) for request in requests]
        written = decode(model, [p.ids for p in prompts], max_new_tokens=most, batch_size=self.role.batch_size)
        replies = [
            Reply(
                text=model.tokenizer.decode(transition.action_ids, prompt.text),
                read=len(prompt.ids),
                written=len(transition.action_ids),
                trimmed=prompt.trimmed,
                cut=transition.action_ids[-1] not in model.end_ids,
                log_probs=transition.log_probs,
            )
            for prompt, transition in zip(prompts, written, strict=True)
        ]
        return _counted(requests, replies)

    @torch.no_grad()
    def _score(
        self, requests: Sequence[Request], targets: Sequence[Sequence[tuple[int, ...]]], most: int
    ) -> list[list[torch.Tensor]]:
        asked = []
        for request, own in zip(requests, targets, strict=True):
            prompt = self._prompt(request, most)
            request.monologue.usage.count(len(prompt.ids) + sum(map(len, own)), 0, trimmed=prompt.trimmed)
            asked += [Transition(prompt_ids=prompt.ids, action_ids=target) for target in own]
        score, prompts = self.role.model.score, [transition.prompt_ids for transition in asked]
        scored = iter(map_by_length(lambda batch: score(batch).log_probs, asked, prompts, self.role.batch_size))
        return [[next(scored) for _ in own] for own in targets]


@dataclass(frozen=True)
class ServedPrompter:
    chat: Chat
    log_probs: bool

    def write(self, requests: Sequence[Request]) -> list[Reply]:
        replies = self.chat.replies([(r.render, r.passages) for r in requests], log_probs=self.log_probs)
        return _counted(requests, replies)

    def answer(self, requests: Sequence[Request]) -> list[Reply]:
        brief = [replace(request, render=partial(_briefly, request.render)) for request in requests]
        return list(map(short_answer, self.write(brief)))

    def log_likelihoods(self, requests: Sequence[Request], texts: Sequence[str]) -> list[float]:
        """Chat completions cannot score a given text, so all texts tie."""
        return [0.0] * len(requests)

    def log_p_yes(self, requests: Sequence[Request]) -> list[float]:
        """The first token's probability stands for that of the reply's word, and the rest for the other word."""
        scores = []
        for reply in self.answer(requests):
            sure = math.exp(reply.log_probs[0]) if reply.log_probs else 1.0
            p_yes = sure if re.match(r"\W*yes\b", reply.text, re.IGNORECASE) else min(sure, 1 - sure)
            scores.append(math.log(max(p_yes, _LEAST_PROBABILITY)))
        return scores


def prompter_of(key: str, component: object, *, log_probs: bool = False) -> LocalPrompter | ServedPrompter:
    """With `log_probs`, a server is asked for those of its replies' tokens. A local model always gives them."""
    if isinstance(component, Role):
        return LocalPrompter(component)
    if isinstance(component, Chat):
        return ServedPrompter(component, log_probs)
    raise ConfigError(f"this agent prompts its {key}, which must be a language model, as flan_t5_base and openai are")


def _briefly(render: Callable[[Show], str], show: Show) -> str:
    return f"{BRIEFLY}\n{render(show)}"


def _counted(requests: Sequence[Request], replies: list[Reply]) -> list[Reply]:
    for request, reply in zip(requests, replies, strict=True):
        request.monologue.usage.count(reply.read, reply.written, trimmed=reply.trimmed)
    return replies
