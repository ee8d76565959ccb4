"""A corpus as a stream of records: JSON Lines, JSON or parquet, plain, compressed, in a tar archive or in a folder."""

import bz2
import gzip
import io
import json
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import IO, Any

from imrag.data.layouts import paragraphs_of
from imrag.data.records import as_text, json_rows, parquet_rows
from imrag.errors import DataError, first_line
from imrag.files import digest
from imrag.index.manifest import checksum
from imrag.types import Passage

Record = tuple[str, Any]
"""A place, and a row or the unparsed line that holds one."""


def _is_hidden(parts: tuple[str, ...]) -> bool:
    return any(part.startswith(".") and part != ".." for part in parts)


def _files(path: Path) -> list[Path]:
    if not path.exists():
        raise DataError(f"{path}: No such file or directory")
    if not path.is_dir():
        return [path]
    return sorted(p for p in path.rglob("*") if p.is_file() and not _is_hidden(p.relative_to(path).parts))


def fingerprint(path: Path) -> str:
    """From the bytes alone, so that a moved or renamed corpus finds its index."""
    return digest([checksum(file) for file in _files(path)])


def read(path: Path) -> Iterator[Record]:
    """A file of questions gives its distinct paragraphs."""
    seen: set[str] = set()
    for file in _files(path):
        with file.open("rb") as stream:
            for place, row in _records(str(file), stream, on_disk=True):
                if not _is_question(row):
                    yield place, row
                    continue
                try:
                    paragraphs = paragraphs_of(_parsed(row))
                except ValueError as error:
                    raise DataError(f"{place}: {error}") from error
                for passage in paragraphs:
                    if passage.id not in seen:
                        seen.add(passage.id)
                        yield place, passage


def _is_question(row: Any) -> bool:
    if isinstance(row, bytes) and b'"question"' in row:
        with suppress(ValueError):
            row = _parsed(row)
    return (
        isinstance(row, dict) and "question" in row and bool(row.keys() & {"context", "paragraphs", "golden_answers"})
    )


def _records(name: str, raw: Any, *, on_disk: bool = False) -> Iterator[Record]:
    """The format is told by content, not by name."""
    try:
        stream = io.BufferedReader(raw)
        head = stream.peek(512)
        if head.startswith(b"\x1f\x8b"):
            yield from _records(name, gzip.GzipFile(fileobj=stream))
        elif head.startswith(b"BZh"):
            yield from _records(name, bz2.BZ2File(stream))
        elif head[257:262] == b"ustar":
            with tarfile.open(fileobj=stream, mode="r|") as archive:
                for member in archive:
                    if member.isfile() and not _is_hidden(Path(member.name).parts):
                        yield from _records(f"{name}, {member.name}", archive.extractfile(member))
        elif head.startswith(b"PAR1"):
            yield from parquet_rows(name, stream if on_disk else io.BytesIO(stream.read()))
        else:
            yield from _json_records(name, stream)
    except (OSError, EOFError, zlib.error, tarfile.TarError) as error:
        raise DataError(f"{name}: damaged or cut short: {first_line(error)}") from error


def _json_records(name: str, stream: IO[bytes]) -> Iterator[Record]:
    """Only UTF-8 JSON Lines can be streamed. Anything else is read whole."""
    start = [stream.readline()]
    while start[-1].isspace():
        start.append(stream.readline())
    if start[-1].removeprefix(b"\xef\xbb\xbf").strip().startswith(b"{") and start[-1].rstrip().endswith(b"}"):
        lines = enumerate(chain(start, stream), 1)
        yield from ((f"{name}, line {number}", line) for number, line in lines if line.strip())
    else:
        yield from json_rows(name, b"".join(start) + stream.read())


def _parsed(row: Any) -> Any:
    if not isinstance(row, bytes):
        return row
    try:
        return json.loads(row)
    except UnicodeDecodeError as error:
        raise ValueError("not UTF-8 text; save the file as UTF-8") from error
    except json.JSONDecodeError as error:
        raise ValueError(f"not JSON at column {error.colno}: {error.msg}") from error
    except RecursionError as error:
        raise ValueError("nested too deeply") from error


def to_passage(record: Record) -> tuple[Passage, bool]:
    """The passage, and whether its source gave the sentence boundaries."""
    place, row = record
    if isinstance(row, Passage):
        return row, True
    try:
        return _passage(_parsed(row))
    except ValueError as error:
        raise DataError(f"{place}: {error}") from error


def _passage(row: Any) -> tuple[Passage, bool]:
    if not isinstance(row, dict) or not row.keys() & {"text", "contents"}:
        raise ValueError("expected an object with 'title' and 'text', or with 'contents'")
    title, text = row.get("title"), row.get("text")
    if "text" not in row:
        text = as_text(row["contents"], "contents")
        first, newline, rest = text.partition("\n")
        if newline and title in (None, first, first[1:-1]):
            title, text = first[1:-1] if len(first) > 1 and first[0] == first[-1] == '"' else first, rest
    sentences = tuple(as_text(sentence, "text") for sentence in (text if isinstance(text, list) else [text]))
    return Passage(title="" if title is None else as_text(title, "title"), sentences=sentences), isinstance(text, list)
