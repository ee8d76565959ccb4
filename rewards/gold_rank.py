"""Shaping: credit for a query that ranks a missing gold passage highly, even where it was not kept."""

import math
from collections.abc import Sequence

from pydantic import NonNegativeFloat, PositiveFloat

from imrag.types import Hit, Labels, Monologue, Payout


class GoldRank:
    """Pays the rise in each gold passage's best standing, so that a near miss cannot be sold twice.

    Its standing is its reciprocal rank or, with `softness`, its share of a softmax over the candidates' scores at that
    temperature. Most samples of a question tie on rank; the share still tells which query had the safer lead. With
    `spread`, the scores are first scaled to span that much, so that any Retriever's or Refiner's pay alike.
    """

    needs_gold = True

    def __init__(self, *, softness: NonNegativeFloat = 2.0, spread: PositiveFloat | None = 10.0) -> None:
        self._softness, self._spread = softness, spread

    def __call__(self, monologues: Sequence[Monologue], labels: Sequence[Labels]) -> list[Payout]:
        return [self._pay(monologue, label) for monologue, label in zip(monologues, labels, strict=True)]

    def _pay(self, monologue: Monologue, labels: Labels) -> Payout:
        best = dict.fromkeys(labels.keys, 0.0)
        paid = []
        for round_ in monologue.rounds:
            before = sum(best.values())
            for hit, standing in zip(round_.candidates, self._standings(round_.candidates), strict=True):
                if (key := labels.key(hit.passage)) in best:
                    best[key] = max(best[key], standing)
            paid.append(sum(best.values()) - before)
        return Payout(rounds=tuple(paid))

    def _standings(self, hits: Sequence[Hit]) -> list[float]:
        if not self._softness or not hits:
            return [1 / rank for rank in range(1, len(hits) + 1)]
        top, bottom = max(hit.score for hit in hits), min(hit.score for hit in hits)
        scale = self._spread / (top - bottom) if self._spread and top > bottom else 1.0
        weights = [math.exp((hit.score - top) * scale / self._softness) for hit in hits]
        total = sum(weights)
        return [weight / total for weight in weights]
