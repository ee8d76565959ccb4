"""Times the sides of a comparison in alternation, so that a slow spell of the machine falls on all of them."""

import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import Any

Row = dict[str, Any]
Side = Callable[[], Row]
"""A side returns `seconds` and `peak_gb`, and any other figures that its row should show."""


@contextmanager
def fresh_cache(cache: Path) -> Iterator[Path]:
    """Yields a cache with no results, but with the models in int8, as the engines have theirs converted."""
    (cache / "int8").mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as name:
        (Path(name) / "int8").symlink_to((cache / "int8").absolute())
        yield Path(name)


def compare(sides: Mapping[str, Side], count: int, turns: int) -> list[Row]:
    """Returns each side's median rate at `count` items, and its ratio to the first side's."""
    taken = [{name: side() for name, side in sides.items()} for _ in range(turns)]
    rows: list[Row] = []
    for name in sides:
        seconds, peak = (median(turn[name][key] for turn in taken) for key in ("seconds", "peak_gb"))
        others = {key: value for key, value in taken[0][name].items() if key not in ("seconds", "peak_gb")}
        rate = count / seconds
        rows.append({"name": name, "rate": rate, "ratio": rate / rows[0]["rate"] if rows else 1.0, "peak_gb": peak})
        rows[-1] |= others
    return rows


def count_matches(rows: list[Row], key: str) -> list[Row]:
    """Replaces each row's list under `key` by how many of its entries equal the first row's."""
    expected = rows[0][key]
    for row in rows:
        row[f"same_{key}"] = sum(one == other for one, other in zip(row.pop(key), expected, strict=True))
    return rows
