"""A cost for each round, without which there is no reason to stop."""

from collections.abc import Sequence

from imrag.types import Labels, Monologue, Payout


class RoundCost:
    needs_labels = False

    def __call__(self, monologues: Sequence[Monologue], labels: Sequence[Labels]) -> list[Payout]:
        return [Payout(rounds=(-1.0,) * len(monologue.rounds)) for monologue in monologues]
