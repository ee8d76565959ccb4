"""The rise in the Answerer's probability of the gold answer, after IGPO (Wang et al., 2025)."""

from collections.abc import Sequence
from itertools import islice, pairwise

from imrag.errors import ConfigError
from imrag.reasoner.answerer import Answerer
from imrag.types import Labels, Monologue, Payout


class AnswerProbability:
    """The rounds add up to the probability with all the evidence, less that with none. It needs no gold passage."""

    needs_internals = "answerer"

    def __init__(self, *, answerer: Answerer | None) -> None:
        if answerer is None:
            raise ConfigError("the answer-probability reward asks the Answerer, but answerer=none")
        if not hasattr(answerer, "probabilities"):
            raise ConfigError("this answerer gives no probability of an answer; choose another reward")
        self._answerer = answerer

    def __call__(self, monologues: Sequence[Monologue], labels: Sequence[Labels]) -> list[Payout]:
        states = [
            (Monologue(question=monologue.question, rounds=monologue.rounds[:played]), label.answer)
            for monologue, label in zip(monologues, labels, strict=True)
            for played in range(len(monologue.rounds) + 1)
        ]
        probabilities = iter(self._answerer.probabilities(states))
        return [
            Payout(rounds=tuple(after - before for before, after in pairwise(islice(probabilities, len(m.rounds) + 1))))
            for m in monologues
        ]
