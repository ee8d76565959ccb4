"""Batches prompts by length, to waste little on padding."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
Prompt = tuple[int, ...] | str


def batches_by_length(prompts: Sequence[Prompt], size: int) -> Iterator[list[int]]:
    """Yields batches of indices. Equal prompts stand side by side, so that a batch can read them once."""
    order = sorted(range(len(prompts)), key=lambda index: (len(prompts[index]), prompts[index]))
    for start in range(0, len(order), size):
        yield order[start : start + size]


def map_by_length(
    work: Callable[[list[Item]], Iterable[Result]], items: Sequence[Item], prompts: Sequence[Prompt], size: int
) -> list[Result]:
    """Applies `work` to batches of items whose prompts are alike in length, and returns results in the items' order."""
    done: dict[int, Result] = {}
    for batch in batches_by_length(prompts, size):
        done.update(zip(batch, work([items[index] for index in batch]), strict=True))
    return [done[index] for index in range(len(items))]
