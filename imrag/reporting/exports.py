"""Writes a comparison as Markdown or CSV. In both, a name stays text."""

import csv
import io
import re

from imrag.reporting.comparison import COSTS, SECONDS, Comparison, Row
from imrag.reporting.tables import report_tables

_MARKDOWN = re.compile(r"[\\`*>|&~$#]|<(?!0\.\d+\*?$)|(?<![^\W_])_|_(?![^\W_])|\](?=[(\[:])")
_SUFFIXES = ("", "_sd", "_low", "_high", "_diff", "_diff_low", "_diff_high", "_p", "_p_holm")


def markdown(comparison: Comparison) -> str:
    def escape(plain: str) -> str:
        return _MARKDOWN.sub(r"\\\g<0>", plain)

    blocks = []
    for table in report_tables(comparison):
        header, *rows = (f"| {' | '.join(map(escape, cells))} |" for cells in (table.header, *table.rows))
        blocks += [
            f"{escape(table.title)}:",
            "\n".join([header, "|---" + "|--:" * (len(table.header) - 1) + "|", *rows]),
        ]
    return "\n\n".join([*blocks, *(f"{escape(note)}." for note in comparison.notes)]) + "\n"


def csv_table(comparison: Comparison) -> str:
    """Each system gets a line, with figures as fractions."""
    out = io.StringIO()
    writer = csv.writer(out, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    columns = [metric + suffix for metric in comparison.metrics for suffix in _SUFFIXES]
    columns += [*COSTS, "baseline", "paired", "ceiling", "not_alike", SECONDS, "caveats"]
    writer.writerow(["system", "seeds", "n", *columns])
    for row in comparison.rows:
        figures = [figure for metric in comparison.metrics for figure in _figures(row, metric)]
        figures += [row.costs[name] for name in COSTS]
        writer.writerow(
            [
                _escape_formula(row.system.name),
                len(row.system.seeds),
                len(row.system.first.records),
                *(None if figure is None else round(figure, 6) for figure in figures),
                *((_escape_formula(row.baseline.name), row.paired) if row.baseline else (None, None)),
                int(row.system.first.results.ceiling),
                _escape_formula(". ".join(row.mismatches)),
                round(row.costs[SECONDS], 6) if SECONDS in row.costs else None,
                _escape_formula(". ".join(caveat.text for caveat in row.system.caveats)),
            ]
        )
    return out.getvalue()


def _figures(row: Row, metric: str) -> list[float | None]:
    score, delta = row.scores.get(metric), row.differences.get(metric)
    return [
        *((score.mean, score.std, score.low, score.high) if score else [None] * 4),
        *((delta.mean, delta.low, delta.high, delta.p, row.adjusted[metric]) if delta else [None] * 5),
    ]


def _escape_formula(text: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, and in some locales a semicolon starts a cell."""
    return re.sub(r"(^|;)(?=[\s\"]*[=+\-@＝＋－＠])", r"\1'", text)
