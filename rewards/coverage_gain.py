"""The gain in gold coverage, less redundancy, after StepSearch (Wang et al., 2025)."""

from collections.abc import Sequence
from statistics import fmean

from pydantic import NonNegativeFloat

from imrag.types import Labels, Monologue, Payout


class CoverageGain:
    """Pays the share of the gold passages that a round adds to the evidence.

    It loses `redundancy` times the share of its candidates that an earlier round had already brought.
    """

    needs_gold = True

    def __init__(self, *, redundancy: NonNegativeFloat = 0.1) -> None:
        self._redundancy = redundancy

    def __call__(self, monologues: Sequence[Monologue], labels: Sequence[Labels]) -> list[Payout]:
        return [self._pay(monologue, label) for monologue, label in zip(monologues, labels, strict=True)]

    def _pay(self, monologue: Monologue, labels: Labels) -> Payout:
        missing = set(labels.keys)
        seen: set[str] = set()
        paid = []
        for round_ in monologue.rounds:
            found = missing & {labels.key(passage) for passage in round_.kept}
            missing -= found
            brought = [hit.passage.id for hit in round_.candidates]
            repeated = fmean([id_ in seen for id_ in brought] or [0.0])
            seen.update(brought)
            paid.append(len(found) / max(1, len(labels.keys)) - self._redundancy * repeated)
        return Payout(rounds=tuple(paid))
