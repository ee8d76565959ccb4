"""Training the Refiner on the candidates that the agent's own queries bring."""

import random
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from imrag.errors import TrainingError
from imrag.refiners.ranker import Ranker
from imrag.refiners.trained import Candidates, TrainedRefiner
from imrag.training.hf_trainer import Training
from imrag.training.supervised.fine_tuning import fit, training_order
from imrag.training.supervised.gold_rounds import GoldRound

_CUE_STEPS = 300
_CUE_RATE, _TUNING_RATE = 0.04, 4e-4
"""At the first, a trained network would forget thousands of rounds to fit a user's hundred."""
_SMALLEST_GROUP = 2
_MIX_RATE = 5e-3
"""At the encoder's rate, six numbers of the order of 1 would hardly move."""


def train_refiner(
    refiner: TrainedRefiner,
    rounds: Sequence[GoldRound],
    training: Training,
    *,
    groups: int | None,
    link_dropout: float,
) -> dict[str, Any]:
    """Trains the cue network on every candidate, then the cross-encoder on the shortlists that the cues make."""
    rng = random.Random(training.seed)
    # Some rounds are shown without links, so that one trained Refiner also works with `links=0`.
    fields = [refiner.field(round_.search, round_.hits, links=rng.random() >= link_dropout) for round_ in rounds]
    truths = [[round_.is_gold(p) for p in field.passages] for round_, field in zip(rounds, fields, strict=True)]
    if not any(map(any, truths)):
        raise TrainingError("Refiner: no search found a gold passage, so there is nothing to learn from")
    _fit_cues(refiner.model, fields, truths)
    rows = [_group(refiner, round_, field) for round_, field in zip(rounds, fields, strict=True) if field.passages]
    chosen = _most_uncertain(rows, groups, rng)
    ordered = [chosen[index] for index in training_order([_length(row) for row in chosen], training)]
    ranker = refiner.model
    rates: list[dict[str, Any]] = [
        {"params": [weight for weight in ranker.encoder.parameters() if weight.requires_grad]},
        {"params": [ranker.mix], "lr": _MIX_RATE},
    ]
    optimizer = torch.optim.Adam(rates, lr=training.schedule.learning_rate)
    loss = fit(_RankingLoss(ranker), optimizer, ranker, ordered, training)
    return {"rounds": len(rounds), "examples": len(chosen), "loss": loss}


def _fit_cues(ranker: Ranker, fields: Sequence[Candidates], truths: Sequence[Sequence[bool]]) -> None:
    """Full-batch descent takes seconds and has nothing random in it, so a resumed stage just repeats it."""
    inputs = torch.tensor([row for field in fields for row in field.cues], device=ranker.device)
    targets = torch.tensor([float(gold) for truth in truths for gold in truth], device=ranker.device)
    rate = _TUNING_RATE if ranker.cue_network(inputs).any() else _CUE_RATE
    optimizer = torch.optim.Adam(ranker.cue_network.parameters(), lr=rate, weight_decay=2e-4)
    annealing = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.0, _CUE_STEPS)
    for _ in range(_CUE_STEPS):
        nn.functional.binary_cross_entropy_with_logits(ranker.cue_network(inputs)[:, 0], targets).backward()
        optimizer.step()
        annealing.step()
        optimizer.zero_grad()


def _group(refiner: TrainedRefiner, round_: GoldRound, field: Candidates) -> dict[str, Any]:
    short = refiner.by_cues(field)[: max(_SMALLEST_GROUP, refiner.shortlist)]
    return {
        "pairs": [refiner.pair(round_.search, hit.passage) for hit in short],
        "priors": [hit.score for hit in short],
        "gold": [float(round_.is_gold(hit.passage)) for hit in short],
        "later": bool(round_.search.evidence),
    }


def _most_uncertain(rows: list[dict[str, Any]], count: int | None, rng: random.Random) -> list[dict[str, Any]]:
    """Samples the shortlists, favouring those on which the cues are unsure. It reads no label, so odds stay true."""

    def uncertainty(row: dict[str, Any]) -> float:
        probabilities = torch.tensor(row["priors"]).sigmoid()
        return float((probabilities * (1 - probabilities)).sum()) + 1e-6

    return sorted(rows, key=lambda row: rng.expovariate(uncertainty(row) ** 2))[:count]


def _length(row: dict[str, Any]) -> int:
    return sum(len(first) + len(second) for first, second in row["pairs"])


class _RankingLoss(nn.Module):
    """The loss on a batch of shortlists: which candidates are gold, and which of them comes first."""

    def __init__(self, ranker: Ranker) -> None:
        super().__init__()
        self.ranker = ranker

    def forward(self, rows: list[dict[str, Any]]) -> dict[str, Tensor]:
        device = self.ranker.device
        logits = self.ranker.read([pair for row in rows for pair in row["pairs"]], batch_size=8)
        losses = []
        for row, own in zip(rows, logits.split([len(row["pairs"]) for row in rows]), strict=True):
            priors, gold, later = (torch.tensor(row[key], device=device) for key in ("priors", "gold", "later"))
            scores = self.ranker.combine(priors, own, later)
            loss = nn.functional.binary_cross_entropy_with_logits(scores, gold, reduction="sum")
            losses.append(loss - scores.log_softmax(0)[gold > 0].logsumexp(0) if gold.any() else loss)
        return {"loss": torch.stack(losses).mean()}
