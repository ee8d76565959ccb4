"""Builds the tables of the test of Tok-RAG's steps, from a row for each token that just one stream predicts."""

from statistics import fmean
from typing import Any

import numpy as np

from imrag.evaluation.intervals import auc_with_interval, interval
from imrag.reporting.tables import Table, percent, with_interval

from .tables import PLAIN_RAG, Rows


def step_tables(rows: Rows) -> list[Table]:
    shares = sorted({row["negatives"] for row in rows})
    groups = {f"{share:.0%} hard negatives": [row for row in rows if row["negatives"] == share] for share in shares}
    tables = [_margin_table(name, some) for name, some in {"All shares": rows, **groups}.items()]
    names = rows[0]["quantities"] if rows else ()
    means = [
        [name, *(f"{fmean(r['quantities'][name] for r in some):.2f}" for some in groups.values())] for name in names
    ]
    return [*tables, Table(title="What each step gives, on average", header=["step", *groups], rows=means)]


def _margin_table(title: str, rows: Rows) -> Table:
    questions, truths = [row["id"] for row in rows], np.array([row["rag_is_right"] for row in rows], dtype=bool)
    cells = []
    for name in rows[0]["margins"] if rows else ():
        margins = np.array([row["margins"][name] for row in rows])
        auc, right = auc_with_interval(questions, truths.tolist(), margins.tolist()), (margins > 0) == truths
        gain = with_interval(*_mean_by_token(questions, right.astype(int) - truths), "+")
        cells.append(
            [name, with_interval(*auc) if auc else "-", percent(fmean(margins > 0)), percent(fmean(right)), gain]
        )
    return Table(
        title=f"{title}: {len(rows)} tokens of {len(set(questions))} questions, and RAG is right on {truths.sum()}",
        header=["step replaced", "AUC", "takes RAG's", "takes the right one", f"less {PLAIN_RAG}"],
        rows=cells,
    )


def _mean_by_token(questions: list[str], values: Any) -> tuple[float, float, float]:
    """The interval resamples whole questions, since their tokens are not independent."""
    _, owners = np.unique(questions, return_inverse=True)
    sums, counts = np.bincount(owners, values), np.bincount(owners)
    return float(values.mean()), *interval(range(len(sums)), lambda n: sums[list(n)].sum() / counts[list(n)].sum())
