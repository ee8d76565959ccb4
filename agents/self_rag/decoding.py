"""Greedy decoding of one segment, which reads each group's probabilities at the place where its token stands."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

import torch
from torch import Tensor

from imrag.models.language_model import Ids, LanguageModel
from imrag.models.stream import open_stream

from .tokens import GROUPS, ISREL, ISSUP, ISUSE, RETRIEVE, Group


class Kind(StrEnum):
    DECISION = "decision"
    """Only the first Retrieve token is read."""
    NEW_PASSAGE = "new passage"
    SAME_PASSAGE = "same passage"
    NO_PASSAGE = "no passage"


@dataclass(kw_only=True)
class Candidate:
    text_ids: list[int] = field(default_factory=list)
    log_prob: float = 0.0
    """It is summed over the text."""
    probabilities: dict[str, list[float]] = field(default_factory=dict)
    """They are keyed by group. Those of Retrieve are for the next segment."""
    ends: bool = False

    @property
    def fluency(self) -> float:
        return math.exp(self.log_prob / max(1, len(self.text_ids)))


@dataclass(frozen=True)
class _NextToken:
    word: int
    log_prob: float
    groups: dict[str, list[float]]
    text_is_over: bool
    output_is_over: bool


class SegmentDecoder:
    def __init__(self, model: LanguageModel, ids: Mapping[str, int], max_new_tokens: int) -> None:
        self._model, self._ids, self._max_new_tokens = model, ids, max_new_tokens
        self._groups = {group.name: [ids[token] for token in group.tokens] for group in GROUPS}
        self._stops = [*ids.values(), *model.end_ids]

    @torch.no_grad()
    def write(self, requests: Sequence[tuple[Kind, Ids]]) -> list[Candidate]:
        candidates = [Candidate() for _ in requests]
        stream, live = open_stream(self._model, [prompt for _, prompt in requests]), list(range(len(requests)))
        while True:
            nexts = self._read(stream.step()[0])
            tokens = [self._take(requests[i][0], candidates[i], next_) for i, next_ in zip(live, nexts, strict=True)]
            going = [row for row, token in enumerate(tokens) if token is not None]
            if not going:
                return candidates
            stream.advance(stream.ids.new_tensor(going), stream.ids.new_tensor([tokens[row] for row in going]))
            live = [live[row] for row in going]

    def _take(self, kind: Kind, candidate: Candidate, next_: _NextToken) -> int | None:
        """ISREL, the text, ISSUP, and a look at what would follow. Returns the token to go on from, if any."""
        seen, length = candidate.probabilities, len(candidate.text_ids)

        def reflect(group: Group) -> int:
            seen[group.name] = next_.groups[group.name]
            return self._ids[group.likeliest(seen[group.name])]

        if kind is Kind.NEW_PASSAGE and ISREL.name not in seen:
            return reflect(ISREL)
        if kind is not Kind.DECISION and ISSUP.name not in seen:
            if length == 0 or (length < self._max_new_tokens and not next_.text_is_over):
                candidate.text_ids.append(next_.word)
                candidate.log_prob += next_.log_prob
                return next_.word
            if kind is not Kind.NO_PASSAGE:
                return reflect(ISSUP)
        seen.update({group.name: next_.groups[group.name] for group in (RETRIEVE, ISUSE)})
        candidate.ends = next_.output_is_over
        return None

    def _read(self, logits: Tensor) -> list[_NextToken]:
        log_probs = logits.log_softmax(-1)
        groups = {name: log_probs[:, ids].double().softmax(-1).tolist() for name, ids in self._groups.items()}
        going_on = log_probs[:, self._groups[RETRIEVE.name]].logsumexp(-1)
        ending = log_probs[:, [*self._groups[ISUSE.name], *self._model.end_ids]].logsumexp(-1)
        stopping = log_probs[:, self._stops].logsumexp(-1)
        log_probs[:, self._stops] = -torch.inf
        # A head may have more rows than the tokenizer has tokens.
        best, words = log_probs[:, : len(self._model.tokenizer.inner)].max(-1)
        by_row = [dict(zip(groups, row, strict=True)) for row in zip(*groups.values(), strict=True)]
        text_is_over, output_is_over = (stopping > best).tolist(), (ending > going_on).tolist()
        return list(map(_NextToken, words.tolist(), best.tolist(), by_row, text_is_over, output_is_over))
