"""The answer's F1, paid at the end."""

from collections.abc import Sequence

from imrag.evaluation.official import answer_scores
from imrag.types import Labels, Monologue, Payout


class AnswerF1:
    needs_answers = True

    def __call__(self, monologues: Sequence[Monologue], labels: Sequence[Labels]) -> list[Payout]:
        return [
            Payout(rounds=(0.0,) * len(monologue.rounds), final=answer_scores(monologue.answer or "", label.answer).f1)
            for monologue, label in zip(monologues, labels, strict=True)
        ]
