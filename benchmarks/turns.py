"""Times the sides of a comparison in alternation, so that a slow spell of the machine falls on all of them."""

from collections.abc import Callable, Mapping
from statistics import median
from typing import Any

Row = dict[str, Any]
Side = Callable[[], Row]
"""A side returns `seconds` and `peak_gb`, and any other figures that its row should show."""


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
