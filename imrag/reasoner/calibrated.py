"""A check whose support is a probability: a logistic regression over several signs of a right answer."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, cast

from pydantic import PositiveInt
from scipy.special import expit

from imrag.data.text import content_terms, terms
from imrag.errors import ConfigError
from imrag.models.generator import TextGenerator
from imrag.models.pair_scorer import PairScorer
from imrag.models.pool import Models
from imrag.protocols import Answering
from imrag.reasoner.check import RELEVANCE_MODEL, Verdict, weighed
from imrag.reasoner.citations import is_yes_or_no, needed_sentences, stands_in
from imrag.reasoner.features import Features, features_of, is_choice
from imrag.reasoner.reader import Proposed, Reader
from imrag.reasoner.verifier import is_polar, verify
from imrag.runtime.ranges import Fraction
from imrag.types import Monologue, Passage

_REQUIRED = ("bias", "confidence", "relevance", "coverage", "missing_name", "gave_up", "yes_or_no")
_OPTIONAL = ("reader", "cited_coverage", "missing_option", "repeats_question", "verifier")
FEATURES = (*_REQUIRED, *_OPTIONAL)

_LOWEST_READER = -8.0


class Measured(NamedTuple):
    answer: str
    features: Features | None
    """An answer that stands in no cited sentence has none."""
    relevance: dict[Passage, float]


class Calibrated:
    """A logistic regression with `weights`: not found below `decline_below`, and supported from `threshold`."""

    def __init__(
        self,
        *,
        models: Models,
        model: str = RELEVANCE_MODEL,
        weights: dict[str, float],
        passages: PositiveInt = 3,
        threshold: Fraction,
        decline_below: Fraction,
        reader: Reader | None = None,
        verifier: str = "google/flan-t5-large",
        answerer: Answering | None = None,
    ) -> None:
        if not set(_REQUIRED) <= weights.keys() <= set(FEATURES):
            raise ConfigError(f"check.weights must name {', '.join(_REQUIRED)}, and may name {', '.join(_OPTIONAL)}")
        if reader is None and weights.get("reader"):
            raise ConfigError("check.weights.reader needs check.reader")
        self._relevance, self._reader = PairScorer(models, model, 256), reader
        # The Answerer does this job too if it is the same model, which is then loaded once, or a served one.
        shares = isinstance(answerer, TextGenerator) and (answerer.url or answerer.model == verifier)
        self.verifier = (
            cast(TextGenerator, answerer) if shares else TextGenerator(models=models, model=verifier, max_new_tokens=2)
        )
        self.weights, self._passages = weights, passages
        self._threshold, self._decline_below = threshold, decline_below

    def __call__(self, monologues: Sequence[Monologue]) -> list[Verdict]:
        verdicts = []
        for monologue, measured in zip(monologues, self.measure(monologues), strict=True):
            support = float(expit(self.log_odds(measured.features))) if measured.features else 0.0
            found = support >= self._decline_below
            supported = bool(measured.features) and found and support >= self._threshold and _notes_hold(monologue)
            verdicts.append(
                Verdict(
                    support=support,
                    supported=supported,
                    found=found,
                    relevance=measured.relevance,
                    answer=measured.answer if measured.features and measured.answer != monologue.answer else None,
                )
            )
        return verdicts

    def log_odds(self, features: Features) -> float:
        return sum(weight * features[name] for name, weight in self.weights.items())

    def measure(self, monologues: Sequence[Monologue]) -> list[Measured]:
        cited = weighed(self._relevance, monologues, needed_sentences)
        texts = [" ".join(quotes.texts.values()) for quotes in cited]
        proposed = {
            row: Proposed(m.question.text, cited[row].premise(self._passages), m.answer or "")
            for row, m in enumerate(monologues)
            if _is_grounded(m, texts[row])
        }
        judged = dict(zip(proposed, verify(self.verifier, list(proposed.values())), strict=True))
        answered = {row: replace(monologues[row], answer=said.answer) for row, said in judged.items() if said.answer}
        cases = [(monologue, proposed[row].context) for row, monologue in answered.items()]
        relevant = self._relevance([(m.question.text, premise) for m, premise in cases])
        found = {
            row: features_of(answered[row], texts[row])
            | {"relevance": score, "reader": agrees, "verifier": judged[row].log_odds}
            for row, score, agrees in zip(answered, relevant, self._second_opinions(cases), strict=True)
        }
        return [
            Measured(answered.get(row, m).answer or "", found.get(row), cited[row].relevance)
            for row, m in enumerate(monologues)
        ]

    def _second_opinions(self, cases: Sequence[tuple[Monologue, str]]) -> list[float]:
        """An extractive reader cannot judge a choice, which loses nothing by it."""
        spans = {
            row: Proposed(m.question.text, premise, m.answer or "")
            for row, (m, premise) in enumerate(cases)
            if not is_choice(m)
        }
        read = dict(zip(spans, self._reader(list(spans.values())), strict=True)) if self._reader else {}
        return [max(read.get(row, 0.0), _LOWEST_READER) for row in range(len(cases))]


def _is_grounded(monologue: Monologue, cited: str) -> bool:
    if is_yes_or_no(monologue.answer) or is_polar(monologue.question.text):
        return bool(cited)
    return stands_in(monologue.answer or "", set(terms(cited)), content_terms(monologue.question.text))


def _notes_hold(monologue: Monologue) -> bool:
    """A note that its own passage lacks was made up, and the later rounds rest on it."""
    noted = [r for r in monologue.rounds if r.note and not r.rejected and not is_yes_or_no(r.note)]
    return all(stands_in(r.note, set(terms(" ".join(map(str, r.kept)))), content_terms(r.query)) for r in noted)
