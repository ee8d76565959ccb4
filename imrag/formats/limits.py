"""How large and how deep one record may be. A HotpotQA question holds up to some 16,000 characters, 4 levels deep."""

from typing import Any

from imrag.errors import DataError

RECORD_CHARACTERS = 16_000_000
NESTING = 64
PACKINGS = 4
"""Archives and compressions inside one another. HotpotQA's dump has three."""


def too_large(place: str, limit: int = RECORD_CHARACTERS) -> DataError:
    return DataError(f"{place}: a record is longer than the limit of {limit:,} characters, or a quote is left open")


def too_deep(place: str) -> DataError:
    return DataError(f"{place}: nested too deeply; the limit is {NESTING} levels")


def check_record(place: str, record: Any, limit: int = RECORD_CHARACTERS) -> None:
    level, characters = [record], 0
    for _ in range(NESTING + 1):
        characters += sum(len(item) for item in level if isinstance(item, str))
        if characters > limit:
            raise too_large(place, limit)
        holders = [item for item in level if isinstance(item, dict | list)]
        if not holders:
            return
        level = [item for holder in holders for item in (holder.values() if isinstance(holder, dict) else holder)]
    raise too_deep(place)
