"""Tables for a terminal. Cells go in as `Text`, so that brackets in a name are never read as markup."""

from rich import box, table
from rich.console import Console
from rich.text import Text

from imrag.reporting.tables import Table


def show(console: Console, source: Table) -> None:
    drawn = table.Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for place, name in enumerate(source.header):
        drawn.add_column(Text(name), justify="right" if place else "left", overflow="fold")
    for row in source.rows:
        drawn.add_row(*map(Text, row))
    console.print(Text(source.title), soft_wrap=True)
    console.print(drawn)
