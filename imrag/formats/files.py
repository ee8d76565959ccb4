"""Opens and unpacks a file of rows, whose format is detected from its content."""

import bz2
import gzip
import io
import tarfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any, cast

from imrag.errors import DataError, first_line
from imrag.formats.json_rows import json_document
from imrag.formats.limits import ARCHIVE_DEPTH, check_record
from imrag.formats.text import read_lines
from imrag.runtime.files import is_clutter

Record = tuple[str, Any]
"""A row comes after its location, such as "dev.jsonl, line 3"."""
TextParser = Callable[[str, Iterator[str]], Iterator[Record]]

_UNSUPPORTED = {
    b"PK\x03\x04": "a zip archive or an Excel workbook; unpack it, or save it as CSV",
    b"\xd0\xcf\x11\xe0": "an Office document; save it as CSV",
    b"\xfd7zXZ": "an xz archive; unpack it",
    b"\x28\xb5\x2f\xfd": "a Zstandard archive; unpack it",
    b"version https://git-lfs": "a Git LFS pointer; fetch the file with `git lfs pull`",
}


def is_hidden(path: Path) -> bool:
    return any(is_clutter(part) and part != ".." for part in path.parts)


def read_json(path: Path) -> Any:
    with _open(path) as stream:
        return json_document(str(path), read_lines(str(path), stream))


def read_rows(path: Path, parse_text: TextParser) -> Iterator[Record]:
    with _open(path) as stream:
        yield from _rows(str(path), stream, parse_text, 0)


def _open(path: Path) -> io.BufferedReader:
    try:
        return path.open("rb")
    except OSError as error:
        raise DataError(f"{path}: {error.strerror}") from error


def _rows(name: str, raw: Any, parse_text: TextParser, depth: int) -> Iterator[Record]:
    # fsspec picks a compression by the file's suffix, so it would replace none of these branches.
    if depth > ARCHIVE_DEPTH:
        raise DataError(f"{name}: packed more than {ARCHIVE_DEPTH} times over")
    try:
        stream = io.BufferedReader(raw)
        head = stream.peek(512)
        if head.startswith(b"\x1f\x8b"):
            yield from _rows(name, gzip.GzipFile(fileobj=stream, mode="rb"), parse_text, depth + 1)
        elif head.startswith(b"BZh"):
            yield from _rows(name, bz2.BZ2File(stream), parse_text, depth + 1)
        elif head[257:263] in (b"ustar\0", b"ustar ") and b"\0" in head[:257]:
            with tarfile.open(fileobj=stream, mode="r|") as archive:
                for member in archive:
                    if member.isfile() and not is_hidden(Path(member.name)):
                        # A streamed member fails when asked whether it can seek. A pair answers that it cannot.
                        unseekable = io.BufferedRWPair(cast(io.RawIOBase, archive.extractfile(member)), io.BytesIO())
                        yield from _rows(f"{name}, {member.name}", unseekable, parse_text, depth + 1)
        elif head.startswith(b"PAR1"):
            yield from _parquet_rows(name, io.BytesIO(stream.read()) if depth else stream)
        elif kind := next((kind for magic, kind in _UNSUPPORTED.items() if head.startswith(magic)), None):
            raise DataError(f"{name}: is {kind}")
        else:
            yield from parse_text(name, read_lines(name, stream))
    except (OSError, EOFError, zlib.error, tarfile.TarError) as error:
        raise DataError(f"{name}: damaged or cut short: {first_line(error)}") from error


def _parquet_rows(name: str, stream: IO[bytes]) -> Iterator[Record]:
    import pyarrow.parquet

    try:
        batches = pyarrow.parquet.ParquetFile(stream).iter_batches(256)
        for number, row in enumerate((row for batch in batches for row in batch.to_pylist()), 1):
            check_record(f"{name}, row {number}", row)
            yield f"{name}, row {number}", row
    except (pyarrow.ArrowException, OSError) as error:
        raise DataError(f"{name}: damaged parquet file: {first_line(error)}") from error
