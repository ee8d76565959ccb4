"""Builds tables of plain text cells, which each format then escapes in its own way."""

import math
from dataclasses import dataclass, field, replace

from imrag.evaluation.records import REWARD
from imrag.evaluation.results import Results
from imrag.evaluation.significance import SMALLEST_P
from imrag.reporting.comparison import SECONDS, Comparison, Row

_RUN_METRICS = ("passage_em", "passage_all", "f1", "em", "sp_f1", "joint_f1")
_ALPHA = 0.05
_DECIMALS = {"tokens": 0, SECONDS: 3}


@dataclass(frozen=True, kw_only=True)
class Table:
    """The first column holds names."""

    title: str
    header: list[str]
    rows: list[list[str]]
    best: list[tuple[int, int]] = field(default_factory=list)
    """These cells, each a row and a column, hold their column's best score. Stages save a table as JSON."""


def percent(value: float, sign: str = "") -> str:
    return f"{100 * value:{sign}z.1f}"


def _number(value: float, sign: str = "", metric: str = "") -> str:
    """A reward is not a share, so it is no percentage."""
    return f"{value:{sign}z.3f}" if metric.startswith(REWARD) else percent(value, sign)


def with_interval(mean: float, low: float, high: float, sign: str = "", metric: str = "") -> str:
    return f"{_number(mean, sign, metric)} [{_number(low, '', metric)}, {_number(high, '', metric)}]"


def run_table(evaluations: dict[str, Results], marks: dict[str, str]) -> Table:
    rows = []
    for name, results in evaluations.items():
        m = results.metrics
        cells = ["-" if m[key] is None else with_interval(m[key], *m["intervals"][key]) for key in _RUN_METRICS]
        rows.append([name + " (ceiling)" * results.ceiling + marks[name], *cells, f"{m['passages']:.2f}", str(m["n"])])
    return Table(title="Percentages, with 95% intervals", header=["", *_RUN_METRICS, "passages", "n"], rows=rows)


def report_tables(comparison: Comparison) -> list[Table]:
    """The scores come first, then the differences from each baseline.

    Where each row names its baseline, its differences stand beside its scores, in a table for each setting.
    """
    metrics, rows = comparison.metrics, comparison.rows
    seeded = any(len(row.system.seeds) > 1 for row in rows)
    rewards = " (rewards are sums per question)" * any(name.startswith(REWARD) for name in metrics)
    tests = sum(len(row.adjusted) for row in rows)
    corrected = f"Holm's p over {tests} test{'s' * (tests != 1)} (* under {_ALPHA})"

    def headings(*names: str) -> list[str]:
        return [comparison.headings.get(name, name) for name in names]

    def scores(rows: list[Row]) -> Table:
        return Table(
            title=f"Percentages{rewards}, with 95% intervals"
            + " or ± the standard deviation over seeds" * seeded
            + ", and cost per question",
            header=["", *headings(*metrics, *comparison.costs, "seeds", "n")],
            rows=[[r.label, *(_score(r, name) for name in metrics), *_counts(r, comparison.costs)] for r in rows],
            best=[(place, column) for column, name in enumerate(metrics, 1) for place in _best(rows, name)],
        )

    def with_differences(name: str) -> Table:
        own = [row for row in rows if row.system.table == name]
        table, opening = scores(own), f"{name}: " * bool(name)
        return replace(
            table,
            title=f"{opening}{table.title}. Differences are paired, with {corrected}",
            header=[*table.header, *(f"{heading} difference" for heading in headings(*metrics))],
            rows=[
                [label.removeprefix(opening), *cells, *(_difference(row, metric) for metric in metrics)]
                for row, (label, *cells) in zip(own, table.rows, strict=True)
            ],
        )

    if comparison.own_baselines:
        return list(map(with_differences, dict.fromkeys(row.system.table for row in rows)))
    tables = [scores(rows)]
    for name in dict.fromkeys(row.baseline.name for row in rows if row.baseline):
        others = [row for row in rows if row.baseline and row.baseline.name == name]
        tables.append(
            Table(
                title=f"Paired differences from {name}, with 95% intervals and {corrected}",
                header=["", *headings(*metrics, "n")],
                rows=[
                    [row.label, *(_difference(row, metric) for metric in metrics), str(row.paired)] for row in others
                ],
            )
        )
    return tables


def _best(rows: list[Row], metric: str) -> list[int]:
    """Rows tie if their scores print alike. A ceiling is not a result, and a row that is not alike is not a rival."""
    scores = {
        place: float(_number(row.scores[metric].mean, "", metric))
        for place, row in enumerate(rows)
        if metric in row.scores and not row.system.first.results.ceiling and not row.mismatches
    }
    return [place for place, score in scores.items() if score == max(scores.values()) > min(scores.values())]


def _score(row: Row, metric: str) -> str:
    if (score := row.scores.get(metric)) is None:
        return "-"
    if score.std is None:
        return with_interval(score.mean, score.low, score.high, "", metric)
    return f"{_number(score.mean, '', metric)} ± {_number(score.std, '', metric)}"


def _counts(row: Row, names: list[str]) -> list[str]:
    costs = [f"{row.costs[name]:.{_DECIMALS.get(name, 2)}f}" if name in row.costs else "-" for name in names]
    return [*costs, str(len(row.system.seeds)), str(len(row.system.first.records))]


def _difference(row: Row, metric: str) -> str:
    if metric not in row.differences:
        return "-"
    delta, p = row.differences[metric], row.adjusted[metric]
    # Where no resample crossed zero, the bootstrap gives only a bound.
    bound = (
        f"p<{math.floor(p * 1000 + 1) / 1000:.3f}"
        if delta.p <= SMALLEST_P or p < 0.001
        else f"p={p:.{3 if p < 0.1 else 2}f}"
    )
    return f"{with_interval(delta.mean, delta.low, delta.high, '+', metric)} {bound}{'*' * (p < _ALPHA)}"
