"""Limits the size and depth of input. A HotpotQA question has up to 16,000 characters and 4 levels."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from imrag.errors import DataError

RECORD_CHARACTERS = 16_000_000
NESTING = 64
ARCHIVE_DEPTH = 4  # HotpotQA's dump has three: bz2 files in a tar in a bz2.
DOCUMENT_CHARACTERS = 64_000_000
# These bound the XML that an Office file unpacks to. A workbook's is streamed, so it may be larger.
DOCUMENT_BYTES, DOCUMENT_NODES = 48_000_000, 1_000_000
WORKBOOK_BYTES, WORKBOOK_NODES = 128_000_000, 10_000_000
NODE_GROWTH, NODE_ALLOWANCE = 5, 300_000
"""A small file may have fewer: this many for each of its bytes, and the allowance besides."""
PDF_STREAM_BYTES, PDF_STREAM_GROWTH = 8_000_000, 20
"""A stream that is no picture may unpack to that many bytes, or to that many times its size."""
GROWTH, GROWTH_ALLOWANCE = 50, 4_000_000
"""A file may give this many characters for each of its bytes, and the allowance besides."""
ROW_COST = 100
"""A row counts for this many characters more than it has, since it becomes a passage."""


@dataclass
class _Budget:
    name: str
    limit: int
    spent: int = 0


_budget: ContextVar[_Budget | None] = ContextVar("budget", default=None)


@contextmanager
def bounded(file: Path) -> Iterator[None]:
    """Compression, spanning cells and the names of columns all let a small file give a vast text."""
    token = _budget.set(_Budget(str(file), GROWTH_ALLOWANCE + GROWTH * file.stat().st_size))
    try:
        yield
    finally:
        _budget.reset(token)


def spend(characters: int, most: float = DOCUMENT_CHARACTERS) -> None:
    """A reader calls this before it makes text that its file does not spell out."""
    if budget := _budget.get():
        budget.spent += characters
        if budget.spent > (limit := min(budget.limit, most)):
            raise DataError(
                f"{budget.name}: its text grows past the limit of {limit:,} characters for a file of its size"
            )


def too_large(location: str, limit: int = RECORD_CHARACTERS) -> DataError:
    return DataError(f"{location}: a record is longer than the limit of {limit:,} characters, or a quote is left open")


def too_deep(location: str) -> DataError:
    return DataError(f"{location}: nested too deeply; the limit is {NESTING} levels")


def check_record(location: str, record: Any, limit: int = RECORD_CHARACTERS) -> None:
    level, characters = [record], 0
    for _ in range(NESTING + 1):
        characters += sum(len(item) for item in level if isinstance(item, str))
        if characters > limit:
            raise too_large(location, limit)
        containers = [item for item in level if isinstance(item, dict | list)]
        if not containers:
            return
        level = [item for parent in containers for item in (parent.values() if isinstance(parent, dict) else parent)]
    raise too_deep(location)
