"""Limits the size and depth of input. A HotpotQA question has up to 16,000 characters and 4 levels."""

from typing import Any

from imrag.errors import DataError

RECORD_CHARACTERS = 16_000_000
NESTING = 64
ARCHIVE_DEPTH = 4  # HotpotQA's dump has three: bz2 files in a tar in a bz2.
DOCUMENT_CHARACTERS = 64_000_000
UNPACKED_BYTES = 512_000_000  # Of the XML in an Office document.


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
