"""Turns a table into one block a row. Each cell follows its column's name, since a passage may hold the row alone."""

import csv
import io
import re
from collections import Counter
from collections.abc import Container, Iterable, Sequence
from contextlib import suppress
from itertools import chain, islice, pairwise, repeat, zip_longest
from pathlib import Path

from imrag.errors import DataError
from imrag.formats.blocks import Block, Document
from imrag.formats.limits import RECORD_CHARACTERS, ROW_COST, spend
from imrag.formats.text import read_text

Row = Sequence[str]
"""A cell that spans rows or columns is repeated in each."""

_NUMBER = re.compile(r"[^\w]*\d[\d\W]*")
_YEAR = re.compile(r"(19|20)\d\d([-/–]\d+)*")
_DELIMITERS = "\t;,|"
_SAMPLE_ROWS = 50
_LONGEST_SUBJECT = 60


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def may_be_header(row: Row) -> bool:
    """A header holds words, and years after its first cell. Labels that end in a colon name rows instead."""
    numbers = [place for place, cell in enumerate(row) if is_number(cell) and not (place and _YEAR.fullmatch(cell))]
    return any(row) and not numbers and not (row[0].endswith(":") and not row[-1].endswith(":"))


def column_names(header: Sequence[Row]) -> list[str]:
    """Joins the rows of a header, so that "Helmets" under "2024" is "2024 Helmets"."""
    spend(sum(len(name) for row in header for name in row))
    return [" ".join(filter(None, dict.fromkeys(names))).rstrip(":") for names in zip_longest(*header, fillvalue="")]


def labelled(row: Row, names: Row = ()) -> Block:
    if len(row) > 2 and len(set(row)) == 1 and not is_number(row[0]) and len(row[0]) > 3:
        # One cell across the table is a heading or a note.
        row, names = row[:1], ()
    pairs = [(name, cell) for name, cell in zip(chain(names, repeat("")), row, strict=False) if cell]
    spend(ROW_COST + sum(map(len, chain.from_iterable(pairs))))
    cells = [f"{name}: {cell}" if name else cell for name, cell in pairs]
    subject = next((cell for cell in row[:2] if 0 < len(cell) <= _LONGEST_SUBJECT and not is_number(cell)), "")
    return Block(text="; ".join(cells), cells=tuple(cells), subject=subject if len(names) > 2 else None)


def table_blocks(rows: Sequence[Row], header_rows: int) -> list[Block]:
    """A header with nothing under it is kept as text."""
    if not any(map(any, rows[header_rows:])):
        header_rows = 0
    names = column_names(rows[:header_rows])
    return [labelled(row, names) for row in rows[header_rows:] if any(row)]


def sheet_blocks(rows: Iterable[Row], headers: Container[int] = ()) -> list[Block]:
    """Titles may stand above a header, and another table may follow a blank row. `headers` are rows that stand out."""
    tables: list[list[Row]] = [[]]
    after_blank = False
    rows = list(rows)
    for number, (row, following) in enumerate(zip_longest(rows, rows[1:], fillvalue=())):
        if any(row):
            if after_blank and tables[-1]:
                is_title = _filled(row) == 1 and (number + 1 in headers or _names_numbers(following, tables[-1][-1]))
                is_header = number in headers or _is_wider(row, tables[-1])
                if is_title or _names_numbers(row, following) or (is_header and may_be_header(row) and any(following)):
                    tables.append([])
            tables[-1].append(row)
        after_blank = not any(row)
    # Beside a wider table, a single column holds titles or notes, and has no header.
    blocks: list[Block] = []
    for table in filter(None, tables):
        is_scattered = len({next(place for place, cell in enumerate(row) if cell) for row in table[:2]}) > 1
        is_notes = (len(tables) > 1 or is_scattered) and all(_filled(row) == 1 for row in table)
        blocks += [labelled(list(dict.fromkeys(row))) for row in table] if is_notes else _under_titles(table)
    return blocks


def _filled(row: Row) -> int:
    return len(set(row) - {""})


def _is_wider(row: Row, table: list[Row]) -> bool:
    """Says whether a row has a cell in a column that the table does not use."""
    used = {place for one in table[:_SAMPLE_ROWS] for place, cell in enumerate(one) if cell}
    return _filled(row) > 1 and any(cell and place not in used for place, cell in enumerate(row))


def _names_numbers(row: Row, other: Row) -> bool:
    """Says whether a row of words stands where the other row has a number."""
    pairs = zip(row, other, strict=False)
    return _filled(row) > 1 and may_be_header(row) and any(a and not is_number(a) and is_number(b) for a, b in pairs)


def _under_titles(rows: list[Row]) -> list[Block]:
    widest = max(map(_filled, rows[:_SAMPLE_ROWS]))
    start = next(number for number, row in enumerate(rows) if _filled(row) >= min(2, widest))
    # A line such as "Exported by, Ana" is much shorter than the header under it.
    while not _spans(rows[start : start + 3]) and 2 * len([*filter(None, rows[start])]) <= widest:
        start += 1
    titles, rows = [labelled(list(dict.fromkeys(row))) for row in rows[:start]], rows[start:]
    if _spans(rows[:3]):
        return titles + table_blocks([_fill_right(rows[0]), *rows[1:]], 2)
    return titles + table_blocks(rows, may_be_header(rows[0]))


def _spans(rows: list[Row]) -> bool:
    """Says whether the first two rows are one header. Merged cells repeat, or in a CSV are left empty."""
    if len(rows) < 3 or _filled(rows[0]) < 2 or not may_be_header(rows[1]):
        return False
    upper, lower, data = rows
    over_numbers = _names_numbers(lower, data)
    if any(cell and cell == after for cell, after in pairwise(upper)):
        return over_numbers or lower[0] in ("", upper[0])
    has_gap = any(not cell and after for cell, after in pairwise(upper[1:]))
    return over_numbers and (has_gap or (not all(upper[1:]) and not (upper[0] and lower[0])))


def _fill_right(row: Row) -> Row:
    filled = list(row)
    for place in range(1, len(filled)):
        filled[place] = filled[place] or filled[place - 1]
    return filled


def from_csv(file: Path) -> Document:
    text = read_text(file)
    declared = re.match(r'"?sep=(.)"?\n', text)
    lines = io.StringIO(text[declared.end() :] if declared else text)
    csv.field_size_limit(max(csv.field_size_limit(), RECORD_CHARACTERS))
    delimiter = declared[1] if declared else max(_DELIMITERS, key=lambda option: _regularity(lines, option))
    lines.seek(0)
    # Much TSV is written with no quoting, and a cell may still begin with a quote.
    stray = delimiter == "\t" and re.search(r'(?:^|\t)"(?:[^"]|"")*+(?!"(?:\t|$))', text, re.MULTILINE)
    reader = csv.reader(
        lines,
        delimiter=delimiter,
        quoting=csv.QUOTE_NONE if stray else csv.QUOTE_MINIMAL,
        strict=True,
        skipinitialspace=delimiter != "\t",
    )
    rows, line = [], 0
    try:
        for row in reader:
            rows.append([" ".join(cell.split()) for cell in row])
            line = reader.line_num
    except csv.Error as error:
        location = f"{file}, line {line + 1 + bool(declared)}"
        raise DataError(f"{location}: a quote is left open, or text follows a closing quote") from error
    return Document(blocks=sheet_blocks(rows))


def _regularity(lines: io.StringIO, delimiter: str) -> int:
    """Counts the first rows that a delimiter splits alike. `csv.Sniffer` fails on a title above the header."""
    lines.seek(0)
    widths: Counter[int] = Counter()
    with suppress(csv.Error):
        widths.update(map(len, islice(csv.reader(lines, delimiter=delimiter, skipinitialspace=True), _SAMPLE_ROWS)))
    return max((count for width, count in widths.items() if width > 1), default=0)
