"""Parses CSV and TSV into lists of cells."""

import csv
from collections.abc import Iterator

from imrag.errors import DataError
from imrag.formats.limits import RECORD_CHARACTERS, too_large


def split_line(line: str, delimiter: str) -> list[str]:
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])]
    except csv.Error:
        return []


def csv_rows(
    name: str, chunks: Iterator[str], delimiter: str, width: int, skipped: int
) -> Iterator[tuple[str, list[str]]]:
    """Yields each row of a table of `width` columns, whose first `skipped` lines have been read already."""
    line, size = "", 0

    def whole_lines() -> Iterator[str]:
        nonlocal line, size
        partial = ""
        for chunk in chunks:
            line, size = partial + chunk, size + len(chunk)
            if size > RECORD_CHARACTERS:
                raise too_large(location)
            partial = "" if line.endswith(("\n", "\r")) else line
            if not partial:
                yield line
        if partial:
            yield partial

    csv.field_size_limit(max(csv.field_size_limit(), RECORD_CHARACTERS))
    reader = csv.reader(whole_lines(), delimiter=delimiter, strict=True, skipinitialspace=delimiter != "\t")
    while True:
        size, first = 0, reader.line_num + 1
        location = f"{name}, line {skipped + first}"
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            # Much TSV is written with no quoting, and a cell may still begin with a quote.
            cells = line.split("\t")
            if delimiter != "\t" or reader.line_num > first or len(cells) != width or "end of data" in str(error):
                raise DataError(
                    f"{location}: a quote is left open, or text follows a closing quote; "
                    "a cell with quotes in it goes in double quotes, with its own doubled"
                ) from error
        yield location, [cell.replace("\r\n", "\n").strip() for cell in cells]
