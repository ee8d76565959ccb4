"""Measures how often the critic gives the token that the rules give."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from imrag.evaluation.intervals import auc_with_interval
from imrag.reporting.tables import Table, percent, with_interval

from .rules import Labelled
from .tokens import GROUPS, ISREL, RELEVANT


def agreement(labelled: Sequence[Labelled], probabilities: Sequence[Sequence[float]]) -> dict[str, dict[str, Any]]:
    figures = {}
    for group in GROUPS:
        rows = [
            (case, token, p) for (case, token), p in zip(labelled, probabilities, strict=True) if case.group is group
        ]
        if not rows:
            continue
        cases, tokens, predicted = zip(*rows, strict=True)
        auc = None
        if group is ISREL:
            truths = [token == RELEVANT for token in tokens]
            auc = auc_with_interval([case.question for case in cases], truths, list(map(ISREL.score, predicted)))
        figures[group.name] = {
            "n": len(rows),
            "accuracy": fmean(group.likeliest(p) == token for _, token, p in rows),
            "majority": max(Counter(tokens).values()) / len(rows),
            "auc": auc,
        }
    return figures


def agreement_table(figures: dict[str, dict[str, Any]]) -> Table:
    rows = []
    for name, figure in figures.items():
        auc = with_interval(*figure["auc"]) if figure["auc"] else "-"
        rows.append([name, percent(figure["accuracy"]), percent(figure["majority"]), auc, str(figure["n"])])
    return Table(
        title="The critic against the rules' tokens, in percent, with a 95% interval",
        header=["", "accuracy", "majority class", "AUC", "cases"],
        rows=rows,
    )
