"""Rows from a file or a Hub split, each with the place that it came from. A file's format is told by its content."""

import bz2
import datetime
import gzip
import io
import math
import re
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from itertools import chain
from pathlib import Path
from typing import IO, Any

from imrag.data.table_rows import table_rows
from imrag.errors import DataError, first_line
from imrag.formats import limits
from imrag.formats.charsets import pieces
from imrag.formats.json_rows import json_document, json_rows
from imrag.runtime.hub import notice_offline

Located = tuple[str, Any]

_SURROGATE = re.compile("[\ud800-\udfff]")
_JSON = re.compile(r'[\s\ufeff]*(\{|\[\s*([\[\]{"\d]|$))')
_WRAPPERS = frozenset(["data", "rows", "records", "items", "questions", "examples", "passages", "documents"])
_NOT_READ = {
    b"PK\x03\x04": "a zip archive or an Excel workbook; unpack it, or save it as CSV",
    b"\xd0\xcf\x11\xe0": "an Office document; save it as CSV",
    b"\xfd7zXZ": "an xz archive; unpack it",
    b"\x28\xb5\x2f\xfd": "a Zstandard archive; unpack it",
    b"version https://git-lfs": "a Git LFS pointer; fetch the file with `git lfs pull`",
}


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


def is_hidden(path: Path) -> bool:
    return any(part.startswith(".") and part != ".." for part in path.parts)


@contextmanager
def _opened(path: Path) -> Iterator[io.BufferedReader]:
    try:
        stream = path.open("rb")
    except OSError as error:
        raise DataError(f"{path}: {error.strerror}") from error
    with stream:
        yield stream


def read_document(path: Path) -> Any:
    """A file that holds one JSON value."""
    with _opened(path) as stream:
        return json_document(str(path), pieces(str(path), stream))


def read_file(path: Path) -> Iterator[Located]:
    with _opened(path) as stream:
        yield from _rows(str(path), stream, 0)


def _rows(name: str, raw: Any, packings: int) -> Iterator[Located]:
    if packings > limits.PACKINGS:
        raise DataError(f"{name}: packed more than {limits.PACKINGS} times over")
    try:
        stream = io.BufferedReader(raw)
        head = stream.peek(512)
        if head.startswith(b"\x1f\x8b"):
            yield from _rows(name, gzip.GzipFile(fileobj=stream, mode="rb"), packings + 1)
        elif head.startswith(b"BZh"):
            yield from _rows(name, bz2.BZ2File(stream), packings + 1)
        elif head[257:263] in (b"ustar\0", b"ustar ") and b"\0" in head[:257]:
            with tarfile.open(fileobj=stream, mode="r|") as archive:
                for member in archive:
                    if member.isfile() and not is_hidden(Path(member.name)):
                        yield from _rows(f"{name}, {member.name}", _Forward(archive.extractfile(member)), packings + 1)
        elif head.startswith(b"PAR1"):
            yield from _parquet_rows(name, io.BytesIO(stream.read()) if packings else stream)
        elif kind := next((kind for mark, kind in _NOT_READ.items() if head.startswith(mark)), None):
            raise DataError(f"{name}: is {kind}")
        else:
            yield from _text_rows(name, pieces(name, stream))
    except (OSError, EOFError, zlib.error, tarfile.TarError) as error:
        raise DataError(f"{name}: damaged or cut short: {first_line(error)}") from error


class _Forward(io.RawIOBase):
    """A member of a streamed archive fails when asked whether it can seek."""

    def __init__(self, member: Any) -> None:
        self._member = member

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return int(self._member.readinto(buffer))


def _text_rows(name: str, text: Iterator[str]) -> Iterator[Located]:
    head, size = [], 0
    for piece in text:
        head.append(piece)
        size += len(piece)
        if not piece.isspace() or size > 1 << 20:
            break
    if not head or not _JSON.match(head[-1]):
        yield from table_rows(name, chain(head, text))
        return
    for place, row in json_rows(name, chain(head, text)):
        if inner := _wrapped(row):
            yield from ((f"{place}, record {number}", item) for number, item in enumerate(inner, 1))
        else:
            yield place, row


def _wrapped(row: Any) -> list[Any] | None:
    """The rows of {"data": [...]}."""
    if not isinstance(row, dict) or row.keys() & {"question", "query", "text", "contents"}:
        return None
    lists = [row[key] for key in row.keys() & _WRAPPERS if isinstance(row[key], list)]
    return lists[0] if len(lists) == 1 else None


def _parquet_rows(name: str, stream: IO[bytes]) -> Iterator[Located]:
    import pyarrow
    import pyarrow.parquet

    try:
        batches = pyarrow.parquet.ParquetFile(stream).iter_batches(256)
        for number, row in enumerate((row for batch in batches for row in batch.to_pylist()), 1):
            limits.check_record(f"{name}, row {number}", row)
            yield f"{name}, row {number}", row
    except (pyarrow.ArrowException, OSError) as error:
        raise DataError(f"{name}: damaged parquet file: {first_line(error)}") from error


def read_hub(
    name: str, config: str | None, split: str, instead: str = "set data.train and data.eval to their paths"
) -> Iterator[Located]:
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
