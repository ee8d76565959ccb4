"""A check whose support is a probability: a logistic regression over several signs of a right answer."""

import re
from collections.abc import Sequence

from pydantic import PositiveInt
from scipy.special import expit, logit

from imrag.data.profiles import terms_in
from imrag.data.text import content_terms, terms
from imrag.errors import ConfigError
from imrag.models.pair_scorer import PairScorer
from imrag.models.pool import Models
from imrag.reasoner.check import Entailment, Verdict, answers_entailed, weighed
from imrag.reasoner.citations import is_yes_or_no, needed_sentences, stands_in
from imrag.runtime.ranges import Fraction
from imrag.types import Monologue, Passage

_REQUIRED = ("bias", "confidence", "entailment", "relevance", "coverage", "missing_name", "gave_up", "yes_or_no")
FEATURES = (*_REQUIRED, "lowest_score")
"""Each Refiner's scores have a scale of their own, so the last is weighed only where it was fitted for one."""
Features = dict[str, float]

_NAME = re.compile(r"(?<=\s)\W?[A-Z0-9]\S*")
# A model server gives no log-probability, and gets that of a typical answer.
_TYPICAL_LOG_PROB, _LOWEST_LOG_PROB = -0.7, -4.0
_SUREST = 1e-4


class Calibrated:
    def __init__(
        self,
        *,
        models: Models,
        entailment: Entailment,
        model: str,
        weights: dict[str, float],
        passages: PositiveInt,
        threshold: Fraction,
        decline_below: Fraction,
    ) -> None:
        if not set(_REQUIRED) <= weights.keys() <= set(FEATURES):
            raise ConfigError(f"check.weights must name {', '.join(_REQUIRED)}, and may name lowest_score")
        self._relevance, self._entailment = PairScorer(models, model, 256), entailment
        self._weights, self._passages = weights, passages
        self._threshold, self._decline_below = threshold, decline_below

    def __call__(self, monologues: Sequence[Monologue]) -> list[Verdict]:
        verdicts = []
        for monologue, (features, relevance) in zip(monologues, self.measure(monologues), strict=True):
            support = float(expit(sum(w * features[name] for name, w in self._weights.items()))) if features else 0.0
            found = support >= self._decline_below
            supported = bool(features) and found and support >= self._threshold and _notes_hold(monologue)
            verdicts.append(Verdict(support=support, supported=supported, found=found, relevance=relevance))
        return verdicts

    def measure(self, monologues: Sequence[Monologue]) -> list[tuple[Features | None, dict[Passage, float]]]:
        """Also returns each cited passage's relevance. An answer that stands in no cited sentence has no features."""
        cited = weighed(self._relevance, monologues, needed_sentences)
        premises = {
            row: quotes.premise(self._passages)
            for row, quotes in enumerate(cited)
            if _is_grounded(monologues[row], " ".join(quotes.texts.values()))
        }
        cases = [(monologues[row], premise) for row, premise in premises.items()]
        entailed = answers_entailed(self._entailment, cases)
        relevant = self._relevance([(m.question.text, premise) for m, premise in cases])
        found = {
            row: _features(monologues[row], *rest) for row, *rest in zip(premises, entailed, relevant, strict=True)
        }
        return [(found.get(row), quotes.relevance) for row, quotes in enumerate(cited)]


def _is_grounded(monologue: Monologue, cited: str) -> bool:
    if is_yes_or_no(monologue.answer):
        return bool(cited)
    return stands_in(monologue.answer or "", set(terms(cited)), content_terms(monologue.question.text))


def _notes_hold(monologue: Monologue) -> bool:
    """A note that its own passage lacks was made up, and the later rounds rest on it."""
    noted = [r for r in monologue.rounds if r.note and not r.rejected and not is_yes_or_no(r.note)]
    return all(stands_in(r.note, set(terms(" ".join(map(str, r.kept)))), content_terms(r.query)) for r in noted)


def _features(monologue: Monologue, entailed: float, relevance: float) -> Features:
    question, log_prob = monologue.question.text, monologue.answer_log_prob
    wanted, known = content_terms(question), terms_in(monologue.evidence)
    scores = {hit.passage: hit.score for r in monologue.rounds for hit in r.candidates if hit.passage in r.kept}
    return {
        "bias": 1.0,
        "confidence": _TYPICAL_LOG_PROB if log_prob is None else max(log_prob, _LOWEST_LOG_PROB),
        "entailment": float(logit(min(max(entailed, _SUREST), 1 - _SUREST))),
        "relevance": relevance,
        "coverage": len(wanted & known) / max(1, len(wanted)),
        "missing_name": float(not known.issuperset(terms(" ".join(_NAME.findall(question))))),
        "gave_up": float(any(round_.rejected for round_ in monologue.rounds[-1:])),
        "yes_or_no": float(is_yes_or_no(monologue.answer)),
        # A Refiner always keeps something, so a hop that the corpus cannot answer shows only in its score.
        "lowest_score": min((scores[passage] for passage in monologue.evidence if passage in scores), default=0.0),
    }
