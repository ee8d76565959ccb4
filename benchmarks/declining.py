"""Measures how well the check declines, by asking each question with and without one of its gold passages."""

import argparse
import json
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from imrag.errors import ConfigError
from imrag.evaluation.intervals import auc_with_interval
from imrag.loading.compose import composed_for, resolved
from imrag.loading.parts import Parts
from imrag.loading.saved_runs import load_weights, trained_weights
from imrag.reasoner.calibrated import Calibrated
from imrag.reasoner.check import Verdict
from imrag.runtime import progress
from imrag.training.calibration import Case, cases, fit
from imrag.types import Monologue

_CHUNK = 32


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
    asked = list(cases(examples))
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
    text = "fit check=calibrated on data.train's validation slice"
    parser.add_argument("--fit", action="store_true", help=text)
    parsed = parser.parse_intermixed_args(arguments)
    parts = _parts(parsed.overrides)
    if (check := parts.check) is None or (parsed.fit and not isinstance(check, Calibrated)):
        raise ConfigError("this needs check=calibrated")
    played = _played(parts, to_fit=parsed.fit)
    asked, monologues = [case for case, _ in played], [monologue for _, monologue in played]
    if parsed.fit and isinstance(check, Calibrated):
        measured = zip(played, check.measure(monologues), strict=True)
        judged = [(found.features, case.is_right(monologue)) for (case, monologue), found in measured if found.features]
        print(json.dumps(fit(judged, check.weights, 1.0), indent=1))
    else:
        print(json.dumps(metrics(asked, monologues, check(monologues)), indent=1))
