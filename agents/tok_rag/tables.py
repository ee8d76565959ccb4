"""Builds the Tok-RAG study's tables from its rows: one for each answer, and one for each disputed token."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

from imrag.evaluation.intervals import auc_with_interval, interval
from imrag.evaluation.significance import difference
from imrag.reporting.tables import Table, percent, with_interval

CLOSED_BOOK, PLAIN_RAG = "closed book", "plain RAG"

Rows = Sequence[dict[str, Any]]


def study_tables(rows: Rows) -> list[Table]:
    readers: dict[str, list[dict[str, Any]]] = {}
    for row in rows:
        if "reader" in row:
            readers.setdefault(row["reader"], []).append(row)
    return [
        _arbitration_table([row for row in rows if "reader" not in row]),
        _answer_table(readers, "contains", "Answers that contain the gold answer"),
        _answer_table(readers, "f1", "The official F1"),
        _latency_table(readers),
    ]


def _arbitration_table(disputes: Rows) -> Table:
    truths = [row["rag_is_right"] for row in disputes]
    cells = []
    for rule in disputes[0]["margins"] if disputes else ():
        scores = [row["margins"][rule] for row in disputes]
        auc = auc_with_interval([row["id"] for row in disputes], truths, scores)
        right = fmean((score > 0) == truth for score, truth in zip(scores, truths, strict=True))
        cells.append([rule, with_interval(*auc) if auc else "-", percent(fmean(s > 0 for s in scores)), percent(right)])
    return Table(
        title=f"Telling which stream is right, on {len(truths)} tokens where just one is (RAG on {sum(truths)})",
        header=["rule", "AUC", "takes RAG's", "takes the right one"],
        rows=cells,
    )


def _answer_table(readers: dict[str, list[dict[str, Any]]], key: str, title: str) -> Table:
    shares = list(dict.fromkeys(row["negatives"] for row in readers[PLAIN_RAG]))
    columns = {
        name: [[float(row[key]) for row in rows if row["negatives"] in (share, None)] for share in shares]
        for name, rows in readers.items()
    }
    cells = [[name, *(with_interval(fmean(c), *interval(c)) for c in each)] for name, each in columns.items()]
    for name in (name for name in readers if name not in (CLOSED_BOOK, PLAIN_RAG)):
        deltas = map(difference, columns[name], columns[PLAIN_RAG])
        cells.append([f"{name} less {PLAIN_RAG}", *(with_interval(d.mean, d.low, d.high, "+") for d in deltas)])
    return Table(
        title=f"{title}, in percent with 95% intervals, by the share of hard negatives",
        header=["", *(f"{share:.0%}" for share in shares)],
        rows=cells,
    )


def _latency_table(readers: dict[str, list[dict[str, Any]]]) -> Table:
    latency = {name: sum(r["seconds"] for r in rows) / sum(r["tokens"] for r in rows) for name, rows in readers.items()}
    cells = []
    for name, rows in readers.items():
        ratio, tokens = latency[name] / latency[PLAIN_RAG], fmean(row["tokens"] for row in rows)
        cells.append([name, f"{1000 * latency[name]:.1f}", f"{ratio:.2f}", f"{tokens:.1f}"])
    return Table(
        title="Time per generated token, reading the prompts included",
        header=["", "ms", f"times {PLAIN_RAG}", "tokens an answer"],
        rows=cells,
    )
