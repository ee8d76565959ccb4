"""Reads rows from a file or a Hub split, each with its location."""

import datetime
import math
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from decimal import Decimal
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

from imrag.data.frames import rows_in
from imrag.data.table_rows import table_rows
from imrag.errors import DataError, first_line
from imrag.formats.files import Record, read_rows
from imrag.formats.json_rows import json_rows, sniff_json
from imrag.formats.limits import check_record
from imrag.runtime.hub import notice_offline

_SURROGATE = re.compile("[\ud800-\udfff]")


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


def read_file(path: Path, names: Collection[str] = ()) -> Iterator[Record]:
    """`names` are columns that the user has named, which mark a table's header as the usual names do."""
    return read_rows(path, partial(_text_rows, names))


def _text_rows(names: Collection[str], name: str, lines: Iterator[str]) -> Iterator[Record]:
    is_json, lines = sniff_json(lines)
    if not is_json:
        yield from table_rows(name, lines, names)
        return
    values = json_rows(name, lines)
    head = list(islice(values, 2))
    alone = len(head) == 1 and not head[0][0].endswith(", record 1")
    for location, value in chain(head, values):
        rows = rows_in(value, names, alone=alone)
        found = [(location, value)] if rows is None else ((f"{location}, record {n}", r) for n, r in enumerate(rows, 1))
        for place, row in found:
            if alone:
                check_record(place, row)
            yield place, row


def read_hub(
    name: str,
    config: str | None,
    split: str,
    instead: str = "set data.train and data.eval to their paths",
    sample: int | None = None,
) -> Iterator[Record]:
    """Of a split with more than `sample` rows, it takes that many, and always the same ones."""
    import datasets

    notice_offline()
    try:
        rows = datasets.load_dataset(name, config, split=split)
    except Exception as error:  # `datasets` and its HTTP client share no base class
        raise DataError(
            f"cannot load split '{split}' of {name} from the Hugging Face Hub: {first_line(error).rstrip('.')}. "
            f"To use local files, {instead}"
        ) from error
    if sample is not None and len(rows) > sample:
        rows = rows.shuffle(seed=0).select(range(sample))
    yield from ((f"{name} {split}, row {number}", row) for number, row in enumerate(rows, 1))
