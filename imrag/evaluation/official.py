"""HotpotQA's official scoring rules (Yang et al., 2018)."""

import re
import string
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from imrag.types import Labels

Fact = tuple[str, int]

_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLE = re.compile(r"\b(?:a|an|the)\b")
_ALL_OR_NOTHING = (["yes"], ["no"], ["noanswer"])


class Scores(NamedTuple):
    em: float = 0.0
    f1: float = 0.0
    prec: float = 0.0
    recall: float = 0.0


KEYS = tuple(prefix + name for prefix in ("", "sp_", "joint_") for name in Scores._fields)


def _scores(exact: float, precision: float, recall: float) -> Scores:
    f1 = 2 * precision * recall / (precision + recall) if precision + recall else 0.0
    return Scores(float(exact), f1, precision, recall)


def _overlap(exact: bool, shared: int, predicted: int, gold: int) -> Scores:
    return _scores(exact, shared / predicted, shared / gold) if shared else Scores(em=float(exact))


def _tokens(answer: str) -> list[str]:
    return _ARTICLE.sub(" ", answer.lower().translate(_PUNCTUATION)).split()


def answer_scores(prediction: str, gold: str) -> Scores:
    ours, theirs = _tokens(prediction), _tokens(gold)
    if ours != theirs and (ours in _ALL_OR_NOTHING or theirs in _ALL_OR_NOTHING):
        return Scores()
    return _overlap(ours == theirs, (Counter(ours) & Counter(theirs)).total(), len(ours), len(theirs))


def fact_scores(prediction: Iterable[Fact], gold: Iterable[Fact]) -> Scores:
    ours, theirs = set(prediction), set(gold)
    return _overlap(ours == theirs, len(ours & theirs), len(ours), len(theirs))


def question_scores(answer: str | None, facts: Iterable[Fact] | None, labels: Labels) -> dict[str, float]:
    """All official figures for one question. What was not predicted scores 0."""
    text = Scores() if answer is None else answer_scores(answer, labels.answer)
    support = Scores() if facts is None else fact_scores(facts, labels.supporting_facts)
    joint = _scores(text.em * support.em, text.prec * support.prec, text.recall * support.recall)
    return dict(zip(KEYS, (*text, *support, *joint), strict=True))
