"""How often the critic gives the token that the rules give."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from imrag.evaluation.auc import auc_with_interval
from imrag.reporting.tables import Table, percent, with_interval

from .rules import Labelled
from .tokens import GROUPS, ISREL, RELEVANT


def agreement(labelled: Sequence[Labelled], probabilities: Sequence[Sequence[float]]) -> dict[str, dict[str, Any]]:
    figures = {}
    for group in GROUPS:
        own = [
            (case, token, p) for (case, token), p in zip(labelled, probabilities, strict=True) if case.group is group
        ]
        if not own:
            continue
        cases, tokens, judged = zip(*own, strict=True)
        area = None
        if group is ISREL:
            truths = [token == RELEVANT for token in tokens]
            area = auc_with_interval([case.question for case in cases], truths, list(map(ISREL.score, judged)))
        figures[group.name] = {
            "n": len(own),
            "accuracy": fmean(group.likeliest(p) == token for _, token, p in own),
            "majority": max(Counter(tokens).values()) / len(own),
            "auc": area,
        }
    return figures


def agreement_table(figures: dict[str, dict[str, Any]]) -> Table:
    rows = []
    for name, found in figures.items():
        area = with_interval(*found["auc"]) if found["auc"] else "-"
        rows.append([name, percent(found["accuracy"]), percent(found["majority"]), area, str(found["n"])])
    return Table(
        title="The critic against the rules' tokens, in percent, with a 95% interval",
        header=["", "accuracy", "majority class", "AUC", "cases"],
        rows=rows,
    )
