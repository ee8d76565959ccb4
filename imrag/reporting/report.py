"""Prints tables in a terminal, and writes a report's files."""

import io
import sys
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from imrag.errors import ConfigError
from imrag.evaluation.records import REWARD
from imrag.reporting import exports
from imrag.reporting.comparison import Comparison, compare
from imrag.reporting.curves import curves
from imrag.reporting.latex import latex
from imrag.reporting.page import page
from imrag.reporting.rescoring import pay_everyone
from imrag.reporting.systems import read_systems
from imrag.reporting.tables import Table, report_tables
from imrag.runtime import progress
from imrag.runtime.files import atomic
from imrag.runtime.terminal import discard_output, printable


def report(
    folders: Sequence[Path],
    *,
    outs: Sequence[Path],
    baseline: str | None = None,
    metrics: Sequence[str] | None = None,
    notes: Sequence[str] = (),
    names: Mapping[str, str] | None = None,
    caption: str | None = None,
    label: str | None = None,
    curve_names: Sequence[str] | None = None,
    gold: Path | None = None,
    trust: bool = False,
) -> None:
    formats: dict[str, Callable[[Comparison], str | bytes]] = {
        ".html": page,
        ".md": exports.markdown,
        ".csv": exports.csv_table,
        ".tex": partial(latex, caption=caption, label=label),
        ".pdf": partial(curves, names=curve_names, kind="pdf"),
        ".svg": partial(curves, names=curve_names, kind="svg"),
    }
    for out in outs:
        if out.suffix.lower() not in formats or out.is_dir():
            raise ConfigError(f"--out {out}: name a file that ends in one of {', '.join(formats)}")
    systems, left_out = read_systems(folders, gold)
    for metric in (name for name in metrics or () if name.startswith(REWARD)):
        pay_everyone(systems, metric, trust=trust)
    comparison = compare(systems, baseline=baseline, metrics=metrics, notes=[*left_out, *notes], names=names)
    contents = {out: formats[out.suffix.lower()](comparison) for out in outs}
    console = plain_console()
    for table in report_tables(comparison):
        show(console, table)
    for note in comparison.notes:
        console.print(printable(note), soft_wrap=True)
    for out, content in contents.items():
        with atomic(out) as temporary:
            temporary.write_bytes(content.encode() if isinstance(content, str) else content)
        progress.note(f"Wrote {out}")
    if not outs:
        progress.note("Add --out report.html for the curves, the causes of errors and the monologues")


def show(console: Console, source: Table) -> None:
    drawn = RichTable(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for index, name in enumerate(source.header):
        drawn.add_column(Text(printable(name)), justify="right" if index else "left", overflow="fold")
    for row in source.rows:
        drawn.add_row(*(Text(printable(cell)) for cell in row))
    console.print(Text(printable(source.title)), soft_wrap=True)
    console.print(drawn)


class _Output(Console):
    def on_broken_pipe(self) -> None:
        """The command still has its files to write, and its own exit status to give."""
        discard_output()


def plain_console() -> Console:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A pipe on Windows, or an ASCII locale, cannot encode every passage.
        sys.stdout.reconfigure(errors="replace")
    console = _Output(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 240
    return console
