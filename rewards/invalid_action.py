"""A penalty for writing something that is not an action."""

from collections.abc import Sequence

from imrag.types import Labels, Monologue, Payout, StopReason


class InvalidAction:
    needs_labels = False

    def __call__(self, monologues: Sequence[Monologue], labels: Sequence[Labels]) -> list[Payout]:
        return [
            Payout(
                rounds=tuple(0.0 if round_.valid else -1.0 for round_ in monologue.rounds),
                final=-1.0 if monologue.stop is StopReason.INVALID_ACTION else 0.0,
            )
            for monologue in monologues
        ]
