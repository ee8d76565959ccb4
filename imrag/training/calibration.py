"""Fits the calibrated check to questions that are asked with and without one of their gold passages."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_expit

from imrag.errors import DataError
from imrag.evaluation.metrics import RIGHT_F1
from imrag.evaluation.official import best_answer_scores
from imrag.reasoner.calibrated import FEATURES
from imrag.reasoner.features import Features
from imrag.types import Example, Labels, Monologue, Passage, Question


@dataclass(frozen=True, kw_only=True)
class Without(Question):
    missing: str | None
    """This is a passage's title or its id."""

    def admits(self, passage: Passage) -> bool:
        return self.missing not in (passage.title, passage.id)


@dataclass(frozen=True)
class Case:
    question: Without
    labels: Labels

    @property
    def is_answerable(self) -> bool:
        return self.question.missing is None

    def matches(self, monologue: Monologue) -> bool:
        return best_answer_scores(monologue.answer or "", self.labels).f1 >= RIGHT_F1

    def is_right(self, monologue: Monologue) -> bool:
        """A lucky guess does not count."""
        return self.is_answerable and self.matches(monologue)


def cases(examples: Sequence[Example]) -> Iterator[Case]:
    for example in examples:
        if (labels := example.labels) is not None and labels.keys:
            for missing in (None, random.Random(example.question.text).choice(labels.keys)):
                yield Case(Without(id=example.question.id, text=example.question.text, missing=missing), labels)


def fit(judged: Sequence[tuple[Features, bool]], prior: dict[str, float], firmness: float) -> dict[str, float]:
    """Returns `check.weights` by logistic regression. `firmness` weighs their squared distance from `prior`.

    A weight's distance is in log-odds, or that of a feature with a wide range would move almost freely.
    """
    if len({is_right for _, is_right in judged}) < 2:
        raise DataError("the check's fit needs both right and wrong answers; raise data.validation")
    signed = np.array([[features[name] * (1 if right else -1) for name in FEATURES] for features, right in judged])
    start = np.array([prior.get(name, 0.0) for name in FEATURES])
    stiffness = firmness * np.maximum((signed**2).mean(0), 1.0)
    best = minimize(lambda w: stiffness @ (w - start) ** 2 / 2 - log_expit(signed @ w).sum(), start)
    return dict(zip(FEATURES, best.x.round(3).tolist(), strict=True))
