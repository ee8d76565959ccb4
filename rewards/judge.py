"""A language model's verdict on each round, after LMGT (arXiv 2409.04744). It needs no labels."""

import re
from collections.abc import Sequence
from functools import partial

from imrag.models.generator import TextGenerator
from imrag.models.prompts import Request, Show
from imrag.runtime import progress
from imrag.types import Labels, Monologue, Payout, Round

HELPFUL, NEUTRAL, HARMFUL = 1.0, 0.0, -1.0

_REPLY = re.compile(r"\W*(?:answer\W+)?(yes|no)\b", re.IGNORECASE)


class Judge:
    """A round is harmful if its passage does not answer its search, and helpful if it does and the search is on topic.

    A small model that is offered the three verdicts calls everything neutral, so it is asked twice for yes or no.
    The action whose note turns a passage down undoes that round's pay.
    """

    needs_labels = False

    def __init__(self, *, writer: TextGenerator) -> None:
        self._writer = writer
        self._warned = False

    def __call__(self, monologues: Sequence[Monologue], labels: Sequence[Labels]) -> list[Payout]:
        places = [(m, number) for m in monologues for number, round_ in enumerate(m.rounds) if round_.kept]
        rounds = [m.rounds[number] for m, number in places]
        answered = self._ask([Request(partial(_answers, round_), round_.kept) for round_ in rounds])
        further = [place for place, reply in zip(places, answered, strict=True) if reply]
        on_topic = self._ask(
            [Request(partial(_on_topic, m, n), [p for r in m.rounds[:n] for p in r.kept]) for m, n in further]
        )
        helpful = (HELPFUL if reply else NEUTRAL for reply in on_topic)
        verdicts = (next(helpful) if reply else NEUTRAL if reply is None else HARMFUL for reply in answered)
        return [_payout(m, [next(verdicts) if r.kept else NEUTRAL for r in m.rounds]) for m in monologues]

    def _ask(self, requests: Sequence[Request]) -> list[bool | None]:
        """None stands for a reply that is neither yes nor no."""
        replies = [_REPLY.match(text) for text in self._writer.generate_cached(requests)]
        if None in replies and not self._warned:
            self._warned = True
            progress.warn("the judge gave a reply that is neither yes nor no; such rounds count as neutral")
        return [reply and reply[1].lower() == "yes" for reply in replies]


def _payout(monologue: Monologue, verdicts: Sequence[float]) -> Payout:
    paid, owed, asked = [], 0.0, set[str]()
    for round_, verdict in zip(monologue.rounds, verdicts, strict=True):
        # Or the Questioner would learn to ask one easy question again and again.
        amount = min(verdict, NEUTRAL) if round_.query in asked else verdict
        asked.update(() if round_.rejected else [round_.query])
        paid.append(amount - owed)
        owed = amount * round_.rejected
    return Payout(rounds=tuple(paid), final=0.0 - owed)


def _answers(round_: Round, show: Show) -> str:
    asked = [f"Question: {round_.query}", "Does the passage contain the answer to the question? Answer yes or no."]
    return "\n".join([*(f"Passage: {show(passage)}" for passage in round_.kept), *asked])


def _on_topic(monologue: Monologue, number: int, show: Show) -> str:
    """A later search asks about what an earlier one found, which is its note or else its passage."""
    earlier = [round_ for round_ in monologue.rounds[:number] if not round_.rejected]
    known = [f"{r.query} {r.note}." if r.note else " ".join(map(show, r.kept)) for r in earlier]
    return (
        f"Text: {' '.join([monologue.question.text, *known])}\nSearch: {monologue.rounds[number].query}\n"
        "Does the search ask about someone or something in the text? Answer yes or no."
    )
