"""The signs of a right answer that a monologue shows by itself, with no further model."""

import re

from imrag.data.profiles import contains_phrase, terms_in
from imrag.data.text import content_terms, terms
from imrag.reasoner.citations import is_yes_or_no
from imrag.types import Monologue

Features = dict[str, float]

_NAME = re.compile(r"(?<=\s)\W?[A-Z0-9]\S*(?:(?: of| the| de| in)* [A-Z0-9]\S*)*")
_PATH_OR_FLAG = re.compile(r"(?<!\S)[/.-]+\w+")
# A model server gives no log-probability, and gets that of a typical answer.
_TYPICAL_LOG_PROB, _LOWEST_LOG_PROB = -0.7, -4.0
_OPENING_WORDS = 8


def is_choice(monologue: Monologue) -> bool:
    """The question itself offers the answer, so no passage need hold it."""
    question, answer = monologue.question.text, monologue.answer or ""
    return is_yes_or_no(answer) or (" or " in question and contains_phrase(question, answer))


def features_of(monologue: Monologue, cited: str) -> Features:
    question, log_prob = monologue.question.text, monologue.answer_log_prob
    wanted, known = content_terms(question), terms_in(monologue.evidence)
    names = [name for text in _NAME.findall(question) if (name := set(terms(text)))]
    marked = [name for name in _PATH_OR_FLAG.findall(monologue.answer or "") if name not in question]
    repeats = not marked and set(terms(monologue.answer or "")) <= set(terms(question))
    return {
        "bias": 1.0,
        "confidence": _TYPICAL_LOG_PROB if log_prob is None else max(log_prob, _LOWEST_LOG_PROB),
        "coverage": len(wanted & known) / max(1, len(wanted)),
        "cited_coverage": len(wanted & set(terms(cited))) / max(1, len(wanted)),
        "missing_name": float(not all(map(known.issuperset, names))),
        "missing_option": _least_known(monologue, names) if is_choice(monologue) and len(names) > 1 else 0.0,
        "repeats_question": float(repeats and not is_choice(monologue)),
        "gave_up": float(any(round_.rejected for round_ in monologue.rounds[-1:])),
        "yes_or_no": float(is_yes_or_no(monologue.answer)),
    }


def _least_known(monologue: Monologue, names: list[set[str]]) -> float:
    """A comparison needs a passage about each name. Returns the largest share of a name that none opens with."""
    openings = [set(terms(" ".join([p.heading, *p.text.split()[:_OPENING_WORDS]]))) for p in monologue.evidence]
    return max(min((len(name - opening) / len(name) for opening in openings), default=1.0) for name in names)
