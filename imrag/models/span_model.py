"""An extractive question-answering model with two more heads: for a passage's relevance, and for its sentences'."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from imrag.models.lora import adapt_encoder
from imrag.models.weights import Trainable

_LONGEST_SPAN = 24
_SPANS_COMPARED = 8
# The lowest layers hold little that is particular to a task, and skipping them saves a sixth of training.
_FROZEN_SHARE = 1 / 3
_IMPOSSIBLE = -1e4


class Window(NamedTuple):
    """A query, and as much of a passage as is read at once."""

    query: str
    title: str
    sentences: tuple[str, ...]

    @property
    def text(self) -> str:
        return " ".join((f"{self.title}:", *self.sentences))


class Output(NamedTuple):
    edges: Tensor
    """For each token of the text, the log-probabilities that the answer starts and that it ends there."""
    offsets: Tensor
    """For each token, where it starts and ends in the text."""
    relevance: Tensor
    support: Tensor
    """These two are log-odds: that the passage answers the query, and that each sentence is needed."""


class SpanModel(nn.Module, Trainable):
    """Untrained, the two heads follow the spans alone: a passage is relevant if a span beats "no answer"."""

    def __init__(self, encoder: Any, tokenizer: Any, max_tokens: int, lora_rank: int) -> None:
        super().__init__()
        self.encoder, self.tokenizer, self._max_tokens = encoder, tokenizer, max_tokens
        adapt_encoder(encoder, lora_rank, _FROZEN_SHARE)
        encoder.qa_outputs.requires_grad_(True)
        for module in encoder.modules():
            if isinstance(module, nn.Dropout):
                module.p = 0.0
        self.heads = nn.Parameter(torch.zeros(2, encoder.config.hidden_size))
        # For each head, the weight of the spans' own evidence, and a bias.
        self.mix = nn.Parameter(torch.tensor([[0.2, 1.0], [0.4, 1.0]]))
        self.to(encoder.device).eval()

    @property
    def name(self) -> str:
        return str(self.encoder.config.name_or_path)

    def weights(self) -> dict[str, nn.Parameter]:
        return {name: weight for name, weight in self.named_parameters() if weight.requires_grad}

    def read(self, windows: Sequence[Window]) -> list[Output]:
        batch = self.tokenizer(
            [window.query for window in windows],
            [window.text for window in windows],
            padding=True,
            truncation=True,
            max_length=self._max_tokens,
            split_special_tokens=True,
            return_offsets_mapping=True,
            return_tensors="pt",
        )
        offsets = batch.pop("offset_mapping").to(self.mix.device)
        states = self.encoder.base_model(**batch.to(self.mix.device)).last_hidden_state
        logits = self.encoder.qa_outputs(states)
        outputs = []
        for row, window in enumerate(windows):
            tokens = [token for token, side in enumerate(batch.sequence_ids(row)) if side == 1]
            words = torch.tensor(batch.word_ids(row)[tokens[0] : tokens[-1] + 1], device=states.device)
            # An answer starts and ends where a word does.
            inside = torch.stack([words.diff(prepend=words[:1] - 1), words.diff(append=words[-1:] + 1)], 1) == 0
            own = logits[row, tokens].masked_fill(inside, _IMPOSSIBLE)
            # The first token stands for "no answer".
            margin = (own.logsumexp(0) - logits[row, 0]).sum()
            relevance = self._head(0, states[row, 0], margin)
            edges, places = own.log_softmax(0), offsets[row, tokens]
            support = self._support(window, states[row, tokens], edges[:, 0], places[:, 0])
            outputs.append(Output(edges, places, relevance, support))
        return outputs

    def _head(self, number: int, states: Tensor, evidence: Tensor) -> Tensor:
        return states @ self.heads[number] + self.mix[number, 0] * evidence + self.mix[number, 1]

    def _support(self, window: Window, states: Tensor, starts: Tensor, places: Tensor) -> Tensor:
        lengths = [len(window.title) + 1, *(len(sentence) + 1 for sentence in window.sentences)]
        bounds = torch.tensor(lengths, device=places.device).cumsum(0)[:, None]
        within = ((bounds[:-1] <= places) & (places < bounds[1:])).float()
        means = within @ states / within.sum(1, keepdim=True).clamp(min=1)
        return self._head(1, means, (within @ starts.detach().exp() + 1e-4).log())


def best_span(window: Window, output: Output) -> tuple[str, float]:
    """Returns the likeliest answer and its probability, which is summed over the places where it stands."""
    count, in_title = len(output.edges), output.offsets[:, 0] < len(window.title)
    spans = (output.edges[:, None, 0] + output.edges[None, :, 1]).exp().triu().tril(_LONGEST_SPAN - 1)
    best = (spans * (in_title[:, None] == in_title)).flatten().topk(min(_SPANS_COMPARED, count))
    answers: Counter[str] = Counter()
    for probability, place in zip(best.values.tolist(), best.indices.tolist(), strict=True):
        answers[window.text[output.offsets[place // count, 0] : output.offsets[place % count, 1]].strip()] += (
            probability
        )
    return answers.most_common(1)[0]
