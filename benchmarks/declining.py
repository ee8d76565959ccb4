"""Measures how well the check declines, by asking each question with and without one of its gold passages."""

import argparse
import json
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression

from imrag.errors import ConfigError, DataError
from imrag.evaluation.intervals import auc_with_interval
from imrag.evaluation.metrics import RIGHT_F1
from imrag.evaluation.official import best_answer_scores
from imrag.loading.compose import composed_for, resolved
from imrag.loading.parts import Parts
from imrag.loading.saved_runs import load_weights, trained_weights
from imrag.reasoner.actions import filled
from imrag.reasoner.calibrated import FEATURES, Calibrated
from imrag.reasoner.check import Verdict
from imrag.runtime import progress
from imrag.types import Example, Labels, Monologue, Passage, Question

# The fit counts one question in five as unanswerable, and may lose this share of the right answers.
_UNANSWERABLE_WEIGHT, _LOST = 0.25, 0.08
_CHUNK = 32


@dataclass(frozen=True, kw_only=True)
class _Without(Question):
    missing: str | None
    """This is a passage's title or its id."""

    def admits(self, passage: Passage) -> bool:
        return self.missing not in (passage.title, passage.id)


@dataclass(frozen=True)
class Case:
    question: _Without
    labels: Labels
    is_step: bool = False

    @property
    def is_answerable(self) -> bool:
        return self.question.missing is None

    def matches(self, monologue: Monologue) -> bool:
        return best_answer_scores(monologue.answer or "", self.labels).f1 >= RIGHT_F1

    def is_right(self, monologue: Monologue) -> bool:
        """A lucky guess does not count."""
        return self.is_answerable and self.matches(monologue)


def _steps(labels: Labels) -> Iterator[tuple[str, Labels]]:
    """Yields the steps of a decomposition that are whole questions."""
    for step in labels.steps:
        gold = tuple(passage for passage in labels.gold if passage.id == step.passage_id)
        if gold and step.question.endswith("?"):
            text = filled(step.question, [other.answer for other in labels.steps])
            yield text, Labels(answer=step.answer, supporting_facts=(), gold=gold, by_content=True)


def cases(examples: Sequence[Example], *, with_steps: bool) -> Iterator[Case]:
    for example in examples:
        if (labels := example.labels) is not None and labels.keys:
            for text, known in [(example.question.text, labels), *(_steps(labels) if with_steps else ())]:
                for missing in (None, random.Random(text).choice(known.keys)):
                    yield Case(_Without(id=example.question.id, text=text, missing=missing), known, known is not labels)


def fit(check: Calibrated, asked: Sequence[Case], monologues: Sequence[Monologue]) -> dict[str, Any]:
    """Returns `check.weights` and `check.decline_below`."""
    measured = zip(asked, monologues, check.measure(monologues), strict=True)
    rows = [(case, case.is_right(monologue), features) for case, monologue, (features, _) in measured]
    grounded = [(case, is_right, [features[n] for n in FEATURES]) for case, is_right, features in rows if features]
    right, inputs = np.array([row[1] for row in grounded]), np.array([row[2] for row in grounded])
    # Steps are easy, and would hide how many whole questions are lost.
    counted = [is_right and not case.is_step for case, is_right, _ in grounded]
    if right.all() or not any(counted):
        raise DataError("the fit needs both right and wrong answers; raise data.validation")
    shares = [1.0 if case.is_answerable else _UNANSWERABLE_WEIGHT for case, *_ in grounded]
    model = LogisticRegression(C=3, max_iter=1000).fit(inputs[:, 1:], right, sample_weight=shares)
    supports = list(model.predict_proba(inputs[counted, 1:])[:, 1])
    supports += [0.0 for case, is_right, features in rows if is_right and not features and not case.is_step]
    weights = np.round([*model.intercept_, *model.coef_[0]], 3).tolist()
    return {
        "decline_below": round(float(np.quantile(supports, _LOST)), 3),
        "weights": dict(zip(FEATURES, weights, strict=True)),
    }


def metrics(asked: Sequence[Case], monologues: Sequence[Monologue], verdicts: Sequence[Verdict]) -> dict[str, Any]:
    """Each share is a count and its total. All but the first two are of the questions with every gold passage."""
    rows = list(zip(asked, monologues, verdicts, strict=True))
    judged = [(c.is_right(m), v) for c, m, v in rows if c.is_answerable]
    shares = {
        "unanswerable, declined": [not v.found for c, _, v in rows if not c.is_answerable],
        "unanswerable, but guessed": [c.matches(m) for c, m, _ in rows if not c.is_answerable],
        "right": [right for right, _ in judged],
        "right, but declined": [not verdict.found for right, verdict in judged if right],
        "supported, but wrong": [not right for right, verdict in judged if verdict.supported],
    }
    for low, high in pairwise([0, 0.2, 0.4, 0.6, 0.8, 1]):
        shares[f"right at a support of {low} to {high}"] = [r for r, v in judged if low <= v.support < high]
    auc = auc_with_interval(range(len(judged)), shares["right"], [verdict.support for _, verdict in judged])
    return {name: f"{sum(flags)} of {len(flags)}" for name, flags in shares.items()} | {"auc": auc}


def _parts(overrides: Sequence[str]) -> Parts:
    with composed_for("ask", overrides) as composed:
        parts = Parts(resolved(composed) | {"reward": {}})
    parts.validate()
    return parts


def _played(parts: Parts, *, to_fit: bool) -> list[tuple[Case, Monologue]]:
    examples = parts.data.validation[: parts.config["data"].get("limit")] if to_fit else parts.data.eval
    asked = list(cases(examples, with_steps=to_fit))
    agent, monologues = parts.agent(), list[Monologue]()
    load_weights(parts, trained_weights(parts.config))
    with progress.bar("Questions", len(asked)) as show:
        for start in range(0, len(asked), _CHUNK):
            monologues += agent.run([case.question for case in asked[start : start + _CHUNK]])
            show(len(monologues), "")
    return list(zip(asked, monologues, strict=True))


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks declining", description=__doc__)
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="as for `imrag ask`, with data.eval=FILE")
    text = "fit check=calibrated on data.train's validation slice, and on the steps of its decompositions"
    parser.add_argument("--fit", action="store_true", help=text)
    text = "also ask the agent that these further overrides give, so that one fit serves both"
    parser.add_argument("--also", nargs="+", action="append", default=[], metavar="KEY=VALUE", help=text)
    parsed = parser.parse_intermixed_args(arguments)
    agents = [_parts(parsed.overrides), *(_parts(parsed.overrides + more) for more in parsed.also)]
    if (check := agents[0].check) is None or (parsed.fit and not isinstance(check, Calibrated)):
        raise ConfigError("this needs check=calibrated")
    played = [pair for parts in agents for pair in _played(parts, to_fit=parsed.fit)]
    asked, monologues = [case for case, _ in played], [monologue for _, monologue in played]
    if parsed.fit and isinstance(check, Calibrated):
        print(json.dumps(fit(check, asked, monologues), indent=1))
    else:
        print(json.dumps(metrics(asked, monologues, check(monologues)), indent=1))
