"""CSV and TSV as spreadsheets save them. The header is found by its names, and gives away the delimiter."""

import ast
import csv
import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any

from imrag.data.columns import Row, is_read, meaning, plain
from imrag.errors import DataError
from imrag.formats.limits import RECORD_CHARACTERS, check_record, too_large

_DELIMITERS = "\t,;|"
_LINES_ABOVE_A_HEADER = 50
_ESSENTIAL = frozenset(["question", "text", "contents", "corpus_id"])
_LISTS = frozenset(["answer", "golden_answers", "answer_aliases", "gold"])
_STRUCTURES = frozenset(["context", "supporting_facts", "paragraphs", "metadata", "gold", "text"])
_QUOTED = r"""(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")"""
# Python writes commas between a list's items, and NumPy none.
_LIST_OF_TEXTS = re.compile(rf"\[\s*+(?:{_QUOTED}[\s,]*+)*+\]")
_STRUCTURE = re.compile(r"""\[\s*[\[{"'].*\]|\{\s*["'].*\}""", re.DOTALL)


class _Lines:
    """Feeds `csv` whole lines, and remembers those of the record in hand."""

    def __init__(self, name: str, pieces: Iterator[str], before: int) -> None:
        self._name, self._pieces, self._read, self._size = name, pieces, before, 0
        self.held: list[str] = []
        self.place = name

    def begin_record(self) -> None:
        self.held, self._size, self.place = [], 0, f"{self._name}, line {self._read + 1}"

    def __iter__(self) -> Iterator[str]:
        line = ""
        for piece in self._pieces:
            line, self._size = line + piece, self._size + len(piece)
            if self._size > RECORD_CHARACTERS:
                raise too_large(self.place)
            if line.endswith(("\n", "\r")):
                yield self._hand_over(line)
                line = ""
        if line:
            yield self._hand_over(line)

    def _hand_over(self, line: str) -> str:
        self._read += 1
        self.held.append(line)
        return line


def table_rows(name: str, pieces: Iterator[str]) -> Iterator[tuple[str, Row]]:
    csv.field_size_limit(max(csv.field_size_limit(), RECORD_CHARACTERS))
    head = list(islice(pieces, _LINES_ABOVE_A_HEADER))
    if not "".join(head).strip():
        return
    start, delimiter, header = _find_header(name, head)
    names = list(map(plain, header))
    if twice := [column for column, count in Counter(filter(is_read, names)).items() if count > 1]:
        raise DataError(f"{name}, line {start}: two columns are called '{twice[0]}'; rename one")
    needed = 1 + max(place for place, column in enumerate(names) if is_read(column))
    width = 1 + max(place for place, column in enumerate(names) if column)
    for place, cells in _records(_Lines(name, chain(head[start:], pieces), start), delimiter, len(names)):
        if not any(cells) or (list(map(plain, cells[:1])) == names[:1] and list(map(plain, cells)) == names):
            continue
        if len(cells) < needed or any(cells[width:]):
            raise DataError(
                f"{place}: {len(cells)} cell(s) under a header of {width}"
                + f"; a cell that holds {delimiter!r} goes in double quotes" * (len(cells) > width)
            )
        pairs = ((column, cell) for column, cell in zip(names, cells, strict=False) if column)
        yield place, {column: _value(place, meaning(column), cell) for column, cell in pairs}


def _cells(line: str, delimiter: str) -> list[str]:
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])]
    except csv.Error:
        return []


def _find_header(name: str, head: list[str]) -> tuple[int, str, list[str]]:
    """The lines before the first row, the delimiter, and the names. A title above a header has fewer known names."""
    options = [
        (number, delimiter, cells)
        for number, line in enumerate(head, 1)
        for delimiter in _DELIMITERS
        if len(line) < 100_000 and not _ESSENTIAL.isdisjoint(map(meaning, cells := _cells(line, delimiter)))
    ]
    if options:
        return max(options, key=lambda option: sum(map(is_read, option[2])))
    first = _cells(next(line for line in head if line.strip()), "\t")
    if len(first) == 2 and _LIST_OF_TEXTS.fullmatch(first[1]):
        # DPR's questions come without a header.
        return 0, "\t", ["question", "answers"]
    raise DataError(
        f"{name}, line 1: not JSON, and not a table whose header names 'question' and 'answer', or 'title' and 'text'"
    )


def _records(lines: _Lines, delimiter: str, columns: int) -> Iterator[tuple[str, list[str]]]:
    reader = csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=delimiter != "\t")
    while True:
        lines.begin_record()
        try:
            cells = next(reader, None)
        except csv.Error as error:
            # Much TSV is written with no quoting, and a cell may still begin with a quote.
            cells = lines.held[0].split("\t")
            if delimiter != "\t" or len(lines.held) > 1 or len(cells) != columns or "end of data" in str(error):
                raise DataError(
                    f"{lines.place}: a quote is left open, or text follows a closing quote; "
                    "a cell with quotes in it goes in double quotes, with its own doubled"
                ) from error
        if cells is None:
            return
        yield lines.place, [cell.replace("\r\n", "\n").strip() for cell in cells]


def _value(place: str, column: str, cell: str) -> Any:
    """A data frame writes a list or an object into a cell as JSON or as Python."""
    if not cell.startswith(("[", "{")):
        return cell or None
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        if column in _LISTS and _LIST_OF_TEXTS.fullmatch(cell):
            return [_literal(item) for item in re.findall(_QUOTED, cell)]
        if column in _STRUCTURES and _STRUCTURE.fullmatch(cell):
            value = _literal(cell)
            if column != "text" or (isinstance(value, list) and all(isinstance(item, str) for item in value)):
                check_record(place, value)
                return value
    return cell


def _literal(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return ast.literal_eval(text)
