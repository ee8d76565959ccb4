"""Tables as plain text cells, which each form of report then escapes in its own way."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from imrag.evaluation.results import Results
from imrag.evaluation.significance import SMALLEST_P
from imrag.reporting.comparison import COSTS, Comparison, Row, Score

_OF_A_RUN = ("passage_em", "passage_all", "f1", "em", "sp_f1", "joint_f1")
_LEVEL = 0.05


@dataclass(frozen=True, kw_only=True)
class Table:
    """The first column holds names."""

    title: str
    header: list[str]
    rows: list[list[str]]


def percent(value: float, sign: str = "") -> str:
    return f"{100 * value:{sign}z.1f}"


def with_interval(mean: float, low: float, high: float, sign: str = "") -> str:
    return f"{percent(mean, sign)} [{percent(low)}, {percent(high)}]"


def run_table(results: Sequence[Results]) -> Table:
    """The evaluations of one run."""
    rows = []
    for result in results:
        m = result.metrics
        cells = ["-" if m[key] is None else with_interval(m[key], *m["intervals"][key]) for key in _OF_A_RUN]
        rows.append(
            [
                result.name + " (ceiling)" * bool(m["setting"].get("ceiling")),
                *cells,
                f"{m['passages']:.2f}",
                str(m["n"]),
            ]
        )
    return Table(title="Percentages, with 95% intervals", header=["", *_OF_A_RUN, "passages", "n"], rows=rows)


def report_tables(comparison: Comparison) -> list[Table]:
    """The scores, then the differences from each baseline."""
    metrics, rows = comparison.metrics, comparison.rows
    seeded = any(len(row.system.seeds) > 1 for row in rows)
    tables = [
        Table(
            title="Percentages, with 95% intervals"
            + " or ± the standard deviation over seeds" * seeded
            + ", and cost per question",
            header=["", *metrics, *COSTS, "seeds", "n"],
            rows=[[row.label, *(_score(row.scores.get(name)) for name in metrics), *_counts(row)] for row in rows],
        )
    ]
    tests = sum(len(row.adjusted) for row in rows)
    corrected = f"Holm's p over {tests} test{'s' * (tests != 1)} (* under {_LEVEL})"
    for name in dict.fromkeys(row.baseline.name for row in rows if row.baseline):
        others = [row for row in rows if row.baseline and row.baseline.name == name]
        tables.append(
            Table(
                title=f"Paired differences from {name}, with 95% intervals and {corrected}",
                header=["", *metrics, "n"],
                rows=[
                    [row.label, *(_difference(row, metric) for metric in metrics), str(row.paired)] for row in others
                ],
            )
        )
    return tables


def _score(score: Score | None) -> str:
    if score is None:
        return "-"
    if score.spread is None:
        return with_interval(score.mean, score.low, score.high)
    return f"{percent(score.mean)} ± {percent(score.spread)}"


def _counts(row: Row) -> list[str]:
    costs = [f"{row.costs[name]:.{0 if name == 'tokens' else 2}f}" for name in COSTS]
    return [*costs, str(len(row.system.seeds)), str(len(row.system.first.figures))]


def _difference(row: Row, metric: str) -> str:
    if metric not in row.differences:
        return "-"
    gap, p = row.differences[metric], row.adjusted[metric]
    # Where no resample crossed zero, the bootstrap gives only a bound.
    bound = (
        f"p<{math.floor(p * 1000 + 1) / 1000:.3f}"
        if gap.p <= SMALLEST_P or p < 0.001
        else f"p={p:.{3 if p < 0.1 else 2}f}"
    )
    return f"{with_interval(gap.mean, gap.low, gap.high, '+')} {bound}{'*' * (p < _LEVEL)}"
