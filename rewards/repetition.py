"""A penalty that keeps queries readable: left alone, PPO drifts into saying a name three times."""

from collections.abc import Sequence

from imrag.data.text import repeated_terms, repeats_a_pair
from imrag.types import Labels, Monologue, Payout


class Repetition:
    """Charges one for each repeated term, and one more for a repeated pair of words."""

    needs_labels = False

    def __call__(self, monologues: Sequence[Monologue], labels: Sequence[Labels]) -> list[Payout]:
        return [
            Payout(rounds=tuple(-_repeats(round_.query, monologue.question.text) for round_ in monologue.rounds))
            for monologue in monologues
        ]


def _repeats(query: str, question: str) -> float:
    return float(repeated_terms(query, question) + repeats_a_pair(query, question))
