"""Resumable passes over a list."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from imrag import interrupts, progress
from imrag.files import read_json, write_json

Item = TypeVar("Item")


def in_chunks(
    items: Sequence[Item], work: Callable[[Sequence[Item]], list[Any]], *, size: int, folder: Path, label: str
) -> list[Any]:
    """Apply `work` to `size` items at a time, keeping each result in `folder` as JSON.

    A resumed pass sees the same chunks, and so the same batches and the same results.
    """
    results: list[Any] = []
    with interrupts.deferred() as stop, progress.bar(label, len(items)) as show:
        for start in range(0, len(items), size):
            path = folder / f"{start}.json"
            if not path.exists():
                write_json(path, work(items[start : start + size]))
            results += read_json(path)
            show(min(start + size, len(items)), "")
            stop.honour()
    return results
