"""Runs `imrag report`, and prints the table that ends a sweep."""

from collections.abc import Callable, Sequence
from pathlib import Path

from imrag.errors import ConfigError
from imrag.reporting import exports, terminal
from imrag.reporting.comparison import DEFAULT_METRICS, Comparison, compare
from imrag.reporting.page import page
from imrag.reporting.systems import read_systems
from imrag.reporting.tables import report_tables
from imrag.reporting.terminal import plain_console
from imrag.runtime import progress
from imrag.runtime.files import write_text

_FORMATS: dict[str, Callable[[Comparison], str]] = {
    ".html": page,
    ".md": exports.markdown,
    ".csv": exports.csv_table,
    ".tex": exports.latex,
}


def report(
    folders: Sequence[Path],
    *,
    outs: Sequence[Path],
    baseline: str | None = None,
    metrics: Sequence[str] | None = None,
    notes: Sequence[str] = (),
) -> None:
    for out in outs:
        if out.suffix.lower() not in _FORMATS or out.is_dir():
            raise ConfigError(f"--out {out}: name a file that ends in one of {', '.join(_FORMATS)}")
    systems, left_out = read_systems(folders)
    comparison = compare(systems, baseline=baseline, metrics=metrics or DEFAULT_METRICS, notes=[*left_out, *notes])
    console = plain_console()
    for table in report_tables(comparison):
        terminal.show(console, table)
    for note in comparison.notes:
        console.print(note, soft_wrap=True)
    for out in outs:
        write_text(out, _FORMATS[out.suffix.lower()](comparison))
        progress.note(f"Wrote {out}")
    if not outs:
        progress.note("Add --out report.html for the curves, the causes of errors and the monologues")
