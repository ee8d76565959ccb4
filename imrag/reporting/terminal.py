"""Prints tables. Cells go in as `Text`, so that brackets in a name are never read as markup."""

import io
import sys

from rich import box, table
from rich.console import Console
from rich.text import Text

from imrag.reporting.tables import Table


def show(console: Console, source: Table) -> None:
    drawn = table.Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for index, name in enumerate(source.header):
        drawn.add_column(Text(name), justify="right" if index else "left", overflow="fold")
    for row in source.rows:
        drawn.add_row(*map(Text, row))
    console.print(Text(source.title), soft_wrap=True)
    console.print(drawn)


def plain_console() -> Console:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A pipe on Windows, or an ASCII locale, cannot encode every passage.
        sys.stdout.reconfigure(errors="replace")
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 240
    return console
