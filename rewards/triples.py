"""A reward for walking a knowledge graph towards the answer, after OCEAN (arXiv 2410.23703)."""

from collections.abc import Sequence

from imrag.data.text import terms, words
from imrag.types import Labels, Monologue, Payout, Round

_LEAST_MATCH = 0.5


class Triples:
    """Pays a share for each triple, once: when a sub-question names its subject, and the note gives its object.

    The next action writes the note, so the pay falls on that action, from which the return carries it back.
    """

    needs_triples = True
    needs_notes = True

    def __call__(self, monologues: Sequence[Monologue], labels: Sequence[Labels]) -> list[Payout]:
        return [self._pay(monologue, label) for monologue, label in zip(monologues, labels, strict=True)]

    def _pay(self, monologue: Monologue, labels: Labels) -> Payout:
        unused = list(labels.triples)
        paid = [0.0]
        for round_ in monologue.rounds:
            walked = [triple for triple in unused if _walks(round_, triple)]
            if walked:
                unused.remove(max(walked, key=lambda triple: _named_share(round_.query, triple[0])))
            paid.append(bool(walked) / max(1, len(labels.triples)))
        return Payout(rounds=tuple(paid[:-1]), final=paid[-1])


def _walks(round_: Round, triple: tuple[str, str, str]) -> bool:
    """The relation can be worded in many ways, so only the two ends are matched."""
    subject, _, object_ = triple
    note, wanted = _terms(round_.note), _terms(object_)
    # F1, so that a note cannot earn it by listing every name in the passage.
    f1 = 2 * len(note & wanted) / max(1, len(note) + len(wanted))
    return not round_.rejected and _named_share(round_.query, subject) > _LEAST_MATCH and f1 > _LEAST_MATCH


def _named_share(query: str, subject: str) -> float:
    name = _terms(subject.partition(" (")[0])
    return len(name & {*terms(query), *words(query)}) / max(1, len(name))


def _terms(text: str) -> set[str]:
    """A name such as "The Who" has stop words alone."""
    return set(terms(text) or words(text))
