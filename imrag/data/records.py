"""Rows from a JSON, JSON Lines or parquet file, or from a Hub split, each with the place that it came from."""

import codecs
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from imrag.errors import DataError, first_line

Located = tuple[str, Any]


def _read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise DataError(f"{path}: {error.strerror}") from error


def _decode(path: Path, content: bytes) -> str:
    encoding = json.detect_encoding(content)
    try:
        return content.decode(encoding)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        name = codecs.lookup(encoding).name.removesuffix("-sig").upper()
        raise DataError(f"{path}, line {line}: not {name} text; save the file as UTF-8") from error


def _json_values(path: Path, text: str) -> Iterator[tuple[int, Any]]:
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
        yield from _parquet_rows(path)
        return
    for line, value in _json_values(path, _decode(path, content)):
        if isinstance(value, list):
            yield from ((f"{path}, record {number}", row) for number, row in enumerate(value, 1))
        else:
            yield f"{path}, line {line}", value


def _parquet_rows(path: Path) -> Iterator[Located]:
    import pyarrow
    import pyarrow.parquet

    try:
        rows = pyarrow.parquet.ParquetFile(path).read().to_pylist()
    except (pyarrow.ArrowException, OSError) as error:
        raise DataError(f"{path}: damaged parquet file: {first_line(error)}") from error
    yield from ((f"{path}, row {number}", row) for number, row in enumerate(rows, 1))


def read_hub(name: str, config: str | None, split: str) -> Iterator[Located]:
    import datasets

    try:
        rows = datasets.load_dataset(name, config, split=split)
    except Exception as error:  # `datasets` and its HTTP client share no base class
        raise DataError(
            f"cannot load split '{split}' of {name} from the Hugging Face Hub: {first_line(error).rstrip('.')}. "
            "To use local files, set data.train and data.eval to their paths"
        ) from error
    yield from ((f"{name} {split}, row {number}", row) for number, row in enumerate(rows, 1))
