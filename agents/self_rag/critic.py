"""The critic, which gives a group's token for a case; and a teacher, which does so from ordinary words."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import torch

from imrag.errors import ModelError
from imrag.models.batching import map_by_length
from imrag.models.language_model import Ids, LanguageModel
from imrag.models.prompts import Show, fit, shorten
from imrag.models.stream import open_stream
from imrag.types import Passage, Transition

from .tokens import ISREL, ISSUP, ISUSE, RETRIEVE, Group

# What a passage is about shows in its first letters, and reading no more is a third faster.
_OPENING = 320
_QUESTIONS = {
    RETRIEVE: "Does the sentence need a search, is it a choice that the question offers, or is it known already? "
    "search, choice or known",
    ISREL: "Is the passage about what the question asks about? yes or no",
    ISSUP: "Does the passage show the sentence to be so? true, partly or false",
    ISUSE: "How well does the sentence answer the question, from 1 to 5?",
}


@dataclass(frozen=True, kw_only=True)
class Case:
    group: Group
    question: str
    known: tuple[str, ...] = ()
    """The output's earlier sentences."""
    sentence: str = ""
    passage: Passage | None = None

    def render(self, show: Show) -> str:
        if self.group is ISREL:
            show = partial(shorten, letters=_OPENING)
        parts = {
            "Question": self.question,
            "Known": " ".join(self.known),
            "Sentence": self.sentence,
            "Passage": show(self.passage) if self.passage else "",
        }
        return "\n".join([*(f"{name}: {text}" for name, text in parts.items() if text), _QUESTIONS[self.group]])


@dataclass(frozen=True, kw_only=True)
class Critic:
    model: LanguageModel
    max_prompt_tokens: int
    batch_size: int

    def prompt(self, case: Case) -> Ids:
        passages = [case.passage] if case.passage else []
        ids = fit(case.render, passages, self.model.tokenizer, self.max_prompt_tokens).ids
        if not self.model.can_read(len(ids), 8):
            raise ModelError(f"a question is too long for {self.model.name}: {case.question[:60]}")
        return ids

    def token_ids(self, tokens: Sequence[str]) -> list[int]:
        return list(self.model.tokenizer.inner.convert_tokens_to_ids(list(tokens)))

    def judge(self, cases: Sequence[Case]) -> list[str]:
        return [case.group.likeliest(p) for case, p in zip(cases, self.probabilities(cases), strict=True)]

    @torch.no_grad()
    def probabilities(self, cases: Sequence[Case]) -> list[list[float]]:
        """The probabilities are normalised within each case's group."""
        prompts = [self.prompt(case) for case in cases]
        asked = [(prompt, case.group) for prompt, case in zip(prompts, cases, strict=True)]
        return [row.softmax(-1).tolist() for row in map_by_length(self._logits, asked, prompts, self.batch_size)]

    def _logits(self, asked: Sequence[tuple[Ids, Group]]) -> list[torch.Tensor]:
        logits, _ = open_stream(self.model, [prompt for prompt, _ in asked]).step()
        return [row[self.token_ids(group.tokens)] for row, (_, group) in zip(logits, asked, strict=True)]


class Teacher(Critic):
    """A frozen model that has no reflection tokens. It is asked for the likeliest of the words that stand for them."""

    def _logits(self, asked: Sequence[tuple[Ids, Group]]) -> list[torch.Tensor]:
        encode = self.model.tokenizer.encode
        options = [
            Transition(prompt_ids=prompt, action_ids=tuple(encode(word)))
            for prompt, group in asked
            for word in group.words
        ]
        totals = torch.stack([log_probs.sum() for log_probs in self.model.score(options).log_probs])
        return list(totals.split([len(group.words) for _, group in asked]))
