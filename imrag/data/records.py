"""Reads rows from a file or a Hub split, each with its location."""

import datetime
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from typing import Any

from imrag.data.table_rows import table_rows
from imrag.errors import DataError, first_line
from imrag.formats.files import Record, read_rows
from imrag.formats.json_rows import json_rows, sniff_json
from imrag.runtime.hub import notice_offline

_SURROGATE = re.compile("[\ud800-\udfff]")
_WRAPPERS = frozenset(["data", "rows", "records", "items", "questions", "examples", "passages", "documents"])


def as_text(value: Any, key: str) -> str:
    if isinstance(value, str):
        # JSON can spell half a character, which no tokenizer or output file accepts.
        return value if value.isascii() else _SURROGATE.sub("\ufffd", value)
    if is_missing(value):
        raise ValueError(f"'{key}' is missing")
    if isinstance(value, bool) or not isinstance(value, int | float | Decimal | datetime.date):
        raise ValueError(f"'{key}' must be text, found {type(value).__name__}")
    # Data frames turn 1990 into 1990.0.
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def is_missing(value: Any) -> bool:
    return value is None or value == "" or (isinstance(value, float) and math.isnan(value))


@contextmanager
def errors_at(location: str) -> Iterator[None]:
    """Reports a row's ValueError as a DataError that names the row."""
    try:
        yield
    except ValueError as error:
        raise DataError(f"{location}: {error}") from error


def read_file(path: Path) -> Iterator[Record]:
    return read_rows(path, _text_rows)


def _text_rows(name: str, lines: Iterator[str]) -> Iterator[Record]:
    is_json, lines = sniff_json(lines)
    if not is_json:
        yield from table_rows(name, lines)
        return
    for location, row in json_rows(name, lines):
        if inner := _wrapped(row):
            yield from ((f"{location}, record {number}", item) for number, item in enumerate(inner, 1))
        else:
            yield location, row


def _wrapped(row: Any) -> list[Any] | None:
    """Returns the rows inside an object such as {"data": [...]}."""
    if not isinstance(row, dict) or row.keys() & {"question", "query", "text", "contents"}:
        return None
    lists = [row[key] for key in row.keys() & _WRAPPERS if isinstance(row[key], list)]
    return lists[0] if len(lists) == 1 else None


def read_hub(
    name: str, config: str | None, split: str, instead: str = "set data.train and data.eval to their paths"
) -> Iterator[Record]:
    import datasets

    notice_offline()
    try:
        rows = datasets.load_dataset(name, config, split=split)
    except Exception as error:  # `datasets` and its HTTP client share no base class
        raise DataError(
            f"cannot load split '{split}' of {name} from the Hugging Face Hub: {first_line(error).rstrip('.')}. "
            f"To use local files, {instead}"
        ) from error
    yield from ((f"{name} {split}, row {number}", row) for number, row in enumerate(rows, 1))
