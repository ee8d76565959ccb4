"""Resumable passes over a list."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

from imrag.errors import DamagedError
from imrag.runtime import interrupts, progress, ranks
from imrag.runtime.files import read_json, write_json

Item = TypeVar("Item")
Work = Callable[[Sequence[Item]], list[Any]]


def in_chunks(items: Sequence[Item], work: Work[Item], *, size: int, folder: Path, label: str) -> Iterator[Any]:
    """Apply `work` to `size` items at a time, keeping each result in `folder` as JSON.

    A resumed pass sees the same chunks, and so the same batches and the same results, with any number of ranks.
    The results are read back one chunk at a time, once all the work is done.
    """
    starts = range(0, len(items), size)
    with interrupts.deferred() as stop, progress.bar(label, len(items)) as show:
        for start in starts[ranks.rank() :: ranks.world_size()]:
            path = folder / f"{start}.json"
            if not _is_saved(path):
                write_json(path, work(items[start : start + size]))
            show(min(start + size * ranks.world_size(), len(items)), "")
            stop.raise_if_set()
    ranks.barrier()
    return (result for start in starts for result in read_json(folder / f"{start}.json"))


def _is_saved(path: Path) -> bool:
    try:
        return path.exists() and isinstance(read_json(path), list)
    except DamagedError as error:
        progress.warn(f"{error.fault}; its work is done again")
        return False
