"""The answer's F1, paid at the end."""

from collections.abc import Sequence

from imrag.evaluation.official import best_answer_scores
from imrag.types import Labels, Monologue, Payout


class AnswerF1:
    needs_answers = True

    def __call__(self, monologues: Sequence[Monologue], labels: Sequence[Labels]) -> list[Payout]:
        return [
            Payout(rounds=(0.0,) * len(monologue.rounds), final=best_answer_scores(monologue.answer or "", label).f1)
            for monologue, label in zip(monologues, labels, strict=True)
        ]
