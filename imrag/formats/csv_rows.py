"""Parses CSV and TSV into lists of cells."""

import csv
from collections import deque
from collections.abc import Iterator

from imrag.errors import DataError
from imrag.formats.limits import RECORD_CHARACTERS, too_large
from imrag.runtime import progress


def split_line(line: str, delimiter: str) -> list[str]:
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])]
    except csv.Error:
        return []


def csv_rows(
    name: str, chunks: Iterator[str], delimiter: str, width: int, skipped: int
) -> Iterator[tuple[str, list[str]]]:
    """Yields each row of a table of `width` columns, whose first `skipped` lines have been read already."""
    record: list[str] = []
    again: deque[str] = deque()
    number, size, warned = skipped + 1, 0, False

    def next_line() -> str:
        nonlocal size
        line = ""
        while not line.endswith(("\n", "\r")) and (chunk := again.popleft() if again else next(chunks, "")):
            line, size = line + chunk, size + len(chunk)
            if size > RECORD_CHARACTERS:
                raise too_large(location)
        record.append(line)
        return line

    csv.field_size_limit(max(csv.field_size_limit(), RECORD_CHARACTERS))
    while True:
        record.clear()
        size, location = 0, f"{name}, line {number}"
        reader = csv.reader(iter(next_line, ""), delimiter=delimiter, strict=True, skipinitialspace=delimiter != "\t")
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:
            cells = None
        if delimiter == "\t" and _has_stray_quote(record, cells, width):
            if len(record) > 1 and not warned:
                warned = True
                progress.warn(f"{location}: a quote is not closed on its line, so it is read as part of the text")
            again.extendleft(filter(None, reversed(record[1:])))
            del record[1:]
            cells = record[0].split("\t")
        if cells is None:
            raise DataError(
                f"{location}: a quote is left open, or text follows a closing quote; "
                "a cell with quotes in it goes in double quotes, with its own doubled"
            )
        number += len(record)
        yield location, [cell.replace("\r\n", "\n").strip() for cell in cells]


def _has_stray_quote(lines: list[str], cells: list[str] | None, width: int) -> bool:
    """Much TSV is written with no quoting, and a cell may still begin with a quote, which then swallows rows.

    `cells` is what the lines give when they are read as quoted, or None if they cannot be.
    """
    tabs = lines[0].count("\t")
    if cells is None:
        return tabs == width - 1 or (0 < tabs < width and not lines[0].rpartition("\t")[2].startswith('"'))
    if not 0 < tabs == width - 1:
        return False
    if len(lines) == 1:
        return len(cells) < width
    # A writer that quotes also doubles the quotes within a cell.
    return '""' not in "".join(lines) and (
        len(cells) != width or all(line.count("\t") == tabs for line in lines if line.strip())
    )
