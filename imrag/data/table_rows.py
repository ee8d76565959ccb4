"""Reads tables as spreadsheets save them. Known column names identify the header and the delimiter."""

import ast
import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any

from imrag.data.columns import Row, canonical, is_known, slug
from imrag.errors import DataError
from imrag.formats.csv_rows import csv_rows, split_line
from imrag.formats.limits import check_record

_DELIMITERS = "\t,;|"
_HEADER_SEARCH_LINES = 50
_KEY_COLUMNS = frozenset(["question", "text", "contents", "corpus_id"])
_LISTS = frozenset(["answer", "golden_answers", "answer_aliases", "gold"])
_STRUCTURES = frozenset(["context", "supporting_facts", "paragraphs", "metadata", "gold", "text"])
_QUOTED = r"""(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")"""
# Python writes commas between a list's items, and NumPy none.
_LIST_OF_TEXTS = re.compile(rf"\[\s*+(?:{_QUOTED}[\s,]*+)*+\]")
_STRUCTURE = re.compile(r"""\[\s*[\[{"'].*\]|\{\s*["'].*\}""", re.DOTALL)


def table_rows(name: str, lines: Iterator[str]) -> Iterator[tuple[str, Row]]:
    head = list(islice(lines, _HEADER_SEARCH_LINES))
    if not "".join(head).strip():
        return
    start, delimiter, header = _find_header(name, head)
    names = list(map(slug, header))
    if duplicates := [column for column, count in Counter(filter(is_known, names)).items() if count > 1]:
        raise DataError(f"{name}, line {start}: two columns are called '{duplicates[0]}'; rename one")
    needed = 1 + max(index for index, column in enumerate(names) if is_known(column))
    width = 1 + max(index for index, column in enumerate(names) if column)
    for location, cells in csv_rows(name, chain(head[start:], lines), delimiter, len(names), start):
        if not any(cells) or (list(map(slug, cells[:1])) == names[:1] and list(map(slug, cells)) == names):
            continue
        if len(cells) < needed or any(cells[width:]):
            raise DataError(
                f"{location}: {len(cells)} cell(s) under a header of {width}"
                + f"; a cell that holds {delimiter!r} goes in double quotes" * (len(cells) > width)
            )
        pairs = ((column, cell) for column, cell in zip(names, cells, strict=False) if column)
        yield location, {column: _value(location, canonical(column), cell) for column, cell in pairs}


def _find_header(name: str, head: list[str]) -> tuple[int, str, list[str]]:
    """Returns the header's line number, delimiter and names. A title above a header has fewer known names."""
    options = [
        (number, delimiter, cells)
        for number, line in enumerate(head, 1)
        for delimiter in _DELIMITERS
        if len(line) < 100_000 and not _KEY_COLUMNS.isdisjoint(map(canonical, cells := split_line(line, delimiter)))
    ]
    if options:
        return max(options, key=lambda option: sum(map(is_known, option[2])))
    first = split_line(next(line for line in head if line.strip()), "\t")
    if len(first) == 2 and _LIST_OF_TEXTS.fullmatch(first[1]):
        # DPR's questions come without a header.
        return 0, "\t", ["question", "answers"]
    raise DataError(
        f"{name}, line 1: not JSON, and not a table whose header names 'question' and 'answer', or 'title' and 'text'"
    )


def _value(location: str, column: str, cell: str) -> Any:
    """A data frame writes a list or an object into a cell as JSON or as Python."""
    if not cell.startswith(("[", "{")):
        return cell or None
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        if column in _LISTS and _LIST_OF_TEXTS.fullmatch(cell):
            return [_literal(item) for item in re.findall(_QUOTED, cell)]
        if column in _STRUCTURES and _STRUCTURE.fullmatch(cell):
            value = _literal(cell)
            if column != "text" or (isinstance(value, list) and all(isinstance(item, str) for item in value)):
                check_record(location, value)
                return value
    return cell


def _literal(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return ast.literal_eval(text)
