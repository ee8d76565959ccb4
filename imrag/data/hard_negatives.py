"""Swaps gold passages for hits that look right and do not give the answer away."""

import random
from collections.abc import Sequence

from imrag.data.profiles import contains_phrase
from imrag.types import Hit, Labels, Passage, Question


def offers(question: Question, answer: str) -> bool:
    """Says whether the answer is one of the question's own choices, which a mention does not give away."""
    return answer.lower() in ("yes", "no") or contains_phrase(question.text, answer)


def hard_negatives(question: Question, labels: Labels, hits: Sequence[Hit], answers: Sequence[str]) -> list[Passage]:
    telling = [answer for answer in answers if not offers(question, answer)]
    wrong = (hit.passage for hit in hits if labels.key(hit.passage) not in labels.keys)
    return [passage for passage in wrong if not any(contains_phrase(str(passage), answer) for answer in telling)]


def mixed(gold: Sequence[Passage], wrong: Sequence[Passage], share: float, rng: random.Random) -> list[Passage]:
    """Swaps a share of `gold` for the first of `wrong`, and shuffles, so that a place does not tell which is which."""
    count = round(share * len(gold))
    passages = [*rng.sample(gold, len(gold))[count:], *wrong[:count]]
    return rng.sample(passages, len(passages))
