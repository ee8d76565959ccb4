"""Batches prompts by length, to waste little on padding, and shares a batch between the cores of a CPU."""

from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch

Item = TypeVar("Item")
Result = TypeVar("Result")
Text = TypeVar("Text", bound=Sized)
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


def in_runs(texts: Sequence[Text], tokens: int) -> Iterator[Sequence[Text]]:
    """Yields neighbouring texts that hold at most this many tokens together, or else one text."""
    size = max(1, tokens // max(map(len, texts)))
    return (texts[start : start + size] for start in range(0, len(texts), size))


def in_halves(work: Callable[[list[Item]], list[Result]], items: list[Item]) -> list[Result]:
    """Runs a batch without gradients as two halves at once, each on half of the threads.

    Torch's threads share only a large operation, and idle during the many small ones. One half's small operations
    now run beside the other's large ones. More parts would each read all the weights for fewer rows.
    """
    threads, work = torch.get_num_threads(), torch.no_grad()(work)
    if threads % 2 or len(items) < 2:
        return work(items)
    try:
        with ThreadPoolExecutor(2, initializer=torch.set_num_threads, initargs=(threads // 2,)) as pool:
            # Taking every other item gives halves of like lengths.
            halves = list(pool.map(work, (items[::2], items[1::2])))
    finally:
        # The workers' setting would be the default of any later thread.
        torch.set_num_threads(threads)
    return [halves[index % 2][index // 2] for index in range(len(items))]
