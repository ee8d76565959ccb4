"""An extractive reader, which gives a second opinion on an answer. One trained on SQuAD 2.0 may also find none."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import torch
from pydantic import PositiveInt

from imrag.data.text import terms, words
from imrag.models.batching import map_by_length
from imrag.models.pool import Models


class Proposed(NamedTuple):
    question: str
    context: str
    answer: str


class Reader:
    def __init__(
        self, *, models: Models, model: str = "deepset/tinyroberta-squad2", max_tokens: PositiveInt = 384
    ) -> None:
        self._model, self._tokenizer = models.extractive_reader(model)
        self._max_tokens = max_tokens

    @torch.no_grad()
    def __call__(self, cases: Sequence[Proposed]) -> list[float]:
        """Returns the log-probability that the reader's own span starts, or else ends, in a word of each answer.

        Two readers often draw the same answer's edges differently, so one edge is enough.
        """
        return map_by_length(self._read, cases, [case.question + case.context for case in cases], 8)

    def _read(self, cases: list[Proposed]) -> list[float]:
        batch = self._tokenizer(
            [(case.question, case.context) for case in cases],
            padding=True,
            truncation=True,
            max_length=self._max_tokens,
            return_offsets_mapping=True,
            return_tensors="pt",
        )
        offsets = batch.pop("offset_mapping").tolist()
        output = self._model(**batch.to(self._model.device))
        edges = torch.stack([output.start_logits, output.end_logits], dim=1).cpu()
        scores = []
        for row, case in enumerate(cases):
            context = [token for token, part in enumerate(batch.sequence_ids(row)) if part == 1]
            spans = _answer_words(case)
            named = [t for t in context if any(offsets[row][t][0] < b and a < offsets[row][t][1] for a, b in spans)]
            # The first token stands for "no answer".
            total = edges[row][:, [0, *context]].logsumexp(1)
            scores.append(float((edges[row][:, named].logsumexp(1) - total).max()) if named else -math.inf)
        return scores


def _answer_words(case: Proposed) -> list[tuple[int, int]]:
    """Returns where they stand in the context. Stop words count only in an answer that has no others."""
    given = set(words(case.answer))
    wanted = set(filter(terms, given)) or given
    return [word.span() for word in re.finditer(r"\w+", case.context) if not wanted.isdisjoint(words(word[0]))]
