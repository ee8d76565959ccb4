"""Trains the span reader on hops: their answers and supporting sentences, and the wrong passages that they find."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from imrag.data.profiles import contains_phrase
from imrag.errors import TrainingError
from imrag.models.batching import map_by_length
from imrag.models.span_model import Output, SpanModel, Window
from imrag.refiners.span_reader import SpanReader
from imrag.training.hf_trainer import Training
from imrag.training.supervised.fine_tuning import fit, training_order
from imrag.training.supervised.gold_rounds import GoldRound
from imrag.training.supervised.spans import as_shown, places_of

_MIX_RATE = 5e-3
# On a CPU, a larger batch would only add padding.
_CPU_BATCH = 4


@dataclass(frozen=True)
class Case:
    window: Window
    relevant: bool
    spans: Sequence[tuple[int, int]] = ()
    """Each place where the answer stands. There is none where the passage words it otherwise than the label."""
    support: Sequence[bool] = ()


def train_reader(
    reader: SpanReader, rounds: Sequence[GoldRound], training: Training, *, wrong_share: float
) -> dict[str, Any]:
    rng = random.Random(training.seed)
    cases = [case for round_ in rounds for case in cases_of(reader, round_, wrong_share, rng)]
    if not cases:
        raise TrainingError("Reader: no training question has a gold passage to read")
    order = training_order([len(case.window.query) + len(case.window.text) for case in cases], training)
    model = reader.model
    rates: list[dict[str, Any]] = [
        {"params": [weight for weight in model.weights().values() if weight is not model.mix]},
        {"params": [model.mix], "lr": _MIX_RATE},
    ]
    optimizer = torch.optim.Adam(rates, lr=training.schedule.learning_rate)
    loss = fit(_ReadingLoss(model), optimizer, model, [cases[index] for index in order], training)
    return {"examples": len(cases), "loss": loss}


def cases_of(reader: SpanReader, round_: GoldRound, wrong_share: float, rng: random.Random) -> list[Case]:
    """Returns the gold passage's window with the answer and, each by chance, another of its windows and a wrong one."""
    hop, query, labels = round_.hop, round_.search.query, round_.labels
    facts = [n for title, n in labels.supporting_facts if title == hop.passage.title and not labels.by_content]
    needed = {" ".join(sentence.split()) for n, sentence in enumerate(hop.passage.sentences) if n in facts}
    answer = as_shown(hop.answer, str(hop.passage)) or ""

    def gold(window: Window) -> Case:
        support = [
            any(s in fact for fact in needed) if needed else contains_phrase(s, answer) for s in window.sentences
        ]
        return Case(window, True, places_of(answer, window.text), support)

    windows = sorted(
        map(gold, reader.windows(query, hop.passage)), key=lambda case: (not case.spans, not any(case.support))
    )
    others = [case.window for case in windows[1:] if not case.spans and not any(case.support)]
    wrong = [reader.windows(query, passage)[0] for passage in round_.wrong[:2]]
    drawn = [rng.choice(some) for some in (others, wrong) if some and rng.random() < wrong_share]
    return [windows[0], *(Case(window, False) for window in drawn)]


class _ReadingLoss(nn.Module):
    def __init__(self, model: SpanModel) -> None:
        super().__init__()
        self.model = model

    def forward(self, rows: list[Case]) -> dict[str, Tensor]:
        windows, size = [case.window for case in rows], _CPU_BATCH if self.model.mix.is_cpu else len(rows)
        outputs = map_by_length(self.model.read, windows, [w.query + w.text for w in windows], size)
        return {"loss": torch.stack([_loss(*pair) for pair in zip(rows, outputs, strict=True)]).mean()}


def _loss(case: Case, output: Output) -> Tensor:
    loss = binary_cross_entropy_with_logits(output.relevance, output.relevance.new_tensor(case.relevant))
    if any(case.support):
        wanted = output.support.new_tensor(case.support)
        loss = loss + 0.5 * binary_cross_entropy_with_logits(output.support, wanted, reduction="sum")
    # The likelihood is summed over the places where the answer stands.
    edges = torch.tensor([(start, end - 1) for start, end in case.spans], device=loss.device).view(-1, 1, 2)
    marked = ((output.offsets[:, :1] <= edges) & (edges < output.offsets[:, 1:])).any(0) & (output.edges > -1e3)
    if marked.any(0).all():
        loss = loss - 0.5 * output.edges.masked_fill(~marked, -torch.inf).logsumexp(0).sum()
    return loss
