"""Reads tables as spreadsheets save them. Known column names identify the header and the delimiter."""

from collections import Counter
from collections.abc import Collection, Iterator
from itertools import chain, islice, zip_longest
from typing import Any

from imrag.data.cells import unpacked
from imrag.data.columns import ANSWER, Row, canonical, is_known, listing, slug
from imrag.errors import DataError
from imrag.formats.csv_rows import csv_rows, split_line
from imrag.formats.limits import check_record

_DELIMITERS = "\t,;|"
_HEADER_SEARCH_LINES = 50
_KEY_COLUMNS = frozenset(["question", "text", "contents", "corpus_id"])
_BOOLEANS = {"true": "yes", "false": "no"}


def table_rows(name: str, lines: Iterator[str], chosen: Collection[str] = ()) -> Iterator[tuple[str, Row]]:
    """`chosen` holds the columns that the user has named."""
    head = list(islice(lines, _HEADER_SEARCH_LINES))
    if not "".join(head).strip():
        return
    start, delimiter, header = _find_header(name, head, chosen)
    names = list(map(slug, header))
    known = [column for column in names if is_known(column) or column in chosen]
    if duplicates := [column for column, count in Counter(known).items() if count > 1]:
        raise DataError(f"{name}, line {start}: two columns are called '{duplicates[0]}'; rename one")
    width = 1 + max(index for index, column in enumerate(names) if column)
    answers = {column for column in names if ANSWER.fullmatch(column)} - ({"a"} if "b" in names else set())
    for location, cells in csv_rows(name, chain(head[start:], lines), delimiter, len(names), start):
        if not any(cells) or (list(map(slug, cells[:1])) == names[:1] and list(map(slug, cells)) == names):
            continue
        # Empty last cells may be left off. But a cell alone is a note or a total, unless it asks something.
        is_note = len(cells) == 1 and known != names[:1] and not cells[0].endswith("?")
        if is_note or any(cells[width:]):
            raise DataError(
                f"{location}: {len(cells)} cell(s) under a header of {width}"
                + f"; a cell that holds {delimiter!r} goes in double quotes" * (len(cells) > width)
            )
        pairs = ((column, cell) for column, cell in zip_longest(names, cells, fillvalue="") if column)
        yield location, {column: _value(location, column, cell, column in answers) for column, cell in pairs}


def _find_header(name: str, head: list[str], chosen: Collection[str]) -> tuple[int, str, list[str]]:
    """Returns the header's line number, delimiter and names. A title above a header has fewer known names."""
    keys = _KEY_COLUMNS.union(map(canonical, chosen))
    options = [
        (number, delimiter, cells)
        for number, line in enumerate(head, 1)
        for delimiter in _DELIMITERS
        if len(line) < 100_000 and not keys.isdisjoint(map(canonical, cells := split_line(line, delimiter)))
    ]
    if options:
        return max(options, key=lambda option: sum(is_known(cell) or slug(cell) in chosen for cell in option[2]))
    line = next(line for line in head if line.strip())
    if len(first := split_line(line, "\t")) == 2 and isinstance(unpacked(first[1]), list):
        # DPR's questions come without a header.
        return 0, "\t", ["question", "answers"]
    found: list[str] = max((split_line(line, delimiter) for delimiter in _DELIMITERS), key=len)
    raise DataError(
        f"{name}, line 1: not JSON, and not a table whose header names 'question' and 'answer', or 'title' and 'text'; "
        f"it begins with {listing(found)}. "
        "For questions, data.columns.question and data.columns.answer name other columns"
    )


def _value(location: str, column: str, cell: str, is_answer: bool) -> Any:
    if is_answer and cell.lower() in _BOOLEANS:
        # A table cannot tell a boolean from the word.
        return [cell, _BOOLEANS[cell.lower()]]
    if column in ("text", "metadata") and (value := unpacked(cell)) is not cell:
        check_record(location, value)
        if column != "text" or (value and isinstance(value, list) and all(isinstance(item, str) for item in value)):
            return value
    return cell or None
