"""Shaping: credit for a query that ranks a missing gold passage highly, even where it was not kept."""

from collections.abc import Sequence

from imrag.types import Labels, Monologue, Payout


class GoldRank:
    """Pays the rise in each gold passage's best reciprocal rank, so a near miss cannot be sold twice."""

    def __call__(self, monologues: Sequence[Monologue], labels: Sequence[Labels]) -> list[Payout]:
        return [self._pay(monologue, label) for monologue, label in zip(monologues, labels, strict=True)]

    def _pay(self, monologue: Monologue, labels: Labels) -> Payout:
        best = dict.fromkeys(labels.titles, 0.0)
        paid = []
        for round_ in monologue.rounds:
            before = sum(best.values())
            for rank, hit in enumerate(round_.candidates, 1):
                if hit.passage.title in best:
                    best[hit.passage.title] = max(best[hit.passage.title], 1 / rank)
            paid.append(sum(best.values()) - before)
        return Payout(rounds=tuple(paid))
