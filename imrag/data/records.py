"""Rows from a JSON, JSON Lines or parquet file, or from a Hub split, each with the place that it came from."""

import codecs
import io
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from imrag.errors import DataError, first_line

Located = tuple[str, Any]

_SURROGATE = re.compile("[\ud800-\udfff]")


def as_text(value: Any, key: str) -> str:
    if value is None:
        raise ValueError(f"'{key}' is missing")
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise ValueError(f"'{key}' must be text, found {type(value).__name__}")
    # JSON can spell half a character, which no tokenizer or output file accepts.
    return _SURROGATE.sub("\ufffd", str(value))


def _read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise DataError(f"{path}: {error.strerror}") from error


def _decode(path: Path | str, content: bytes) -> str:
    encoding = json.detect_encoding(content)
    try:
        return content.decode(encoding)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        name = codecs.lookup(encoding).name.removesuffix("-sig").upper()
        raise DataError(f"{path}, line {line}: not {name} text; save the file as UTF-8") from error


def _json_values(path: Path | str, text: str) -> Iterator[tuple[int, Any]]:
    """Each top-level value with its line: one for a JSON file, many for JSON Lines."""
    decoder = json.JSONDecoder()
    position, line = 0, 1
    while True:
        while position < len(text) and text[position].isspace():
            line += text[position] == "\n"
            position += 1
        if position == len(text):
            return
        try:
            value, end = decoder.raw_decode(text, position)
        except json.JSONDecodeError as error:
            raise DataError(f"{path}, line {error.lineno}, column {error.colno}: not JSON: {error.msg}") from error
        except (RecursionError, ValueError) as error:
            raise DataError(f"{path}, line {line}: nested too deeply, or a number is too long") from error
        yield line, value
        line += text.count("\n", position, end)
        position = end


def read_document(path: Path) -> Any:
    """A file that holds one JSON value."""
    values = list(_json_values(path, _decode(path, _read_bytes(path))))
    if len(values) != 1:
        raise DataError(f"{path}: expected one JSON value, found {len(values)}")
    return values[0][1]


def read_file(path: Path) -> Iterator[Located]:
    """The format is told by content, not by name."""
    content = _read_bytes(path)
    if content.startswith(b"PAR1"):
        return parquet_rows(str(path), io.BytesIO(content))
    return json_rows(str(path), content)


def json_rows(path: str, content: bytes) -> Iterator[Located]:
    for line, value in _json_values(path, _decode(path, content)):
        if isinstance(value, list):
            yield from ((f"{path}, record {number}", row) for number, row in enumerate(value, 1))
        else:
            yield f"{path}, line {line}", value


def parquet_rows(path: str, stream: IO[bytes]) -> Iterator[Located]:
    import pyarrow
    import pyarrow.parquet

    try:
        rows = (row for batch in pyarrow.parquet.ParquetFile(stream).iter_batches(4096) for row in batch.to_pylist())
        yield from ((f"{path}, row {number}", row) for number, row in enumerate(rows, 1))
    except (pyarrow.ArrowException, OSError) as error:
        raise DataError(f"{path}: damaged parquet file: {first_line(error)}") from error


def read_hub(
    name: str, config: str | None, split: str, instead: str = "set data.train and data.eval to their paths"
) -> Iterator[Located]:
    import datasets

    try:
        rows = datasets.load_dataset(name, config, split=split)
    except Exception as error:  # `datasets` and its HTTP client share no base class
        raise DataError(
            f"cannot load split '{split}' of {name} from the Hugging Face Hub: {first_line(error).rstrip('.')}. "
            f"To use local files, {instead}"
        ) from error
    yield from ((f"{name} {split}, row {number}", row) for number, row in enumerate(rows, 1))
