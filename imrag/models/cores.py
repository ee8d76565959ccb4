"""Gives each core its own piece of the work, as CTranslate2's replicas do.

Cores that share one matrix product wait for each other after every operation, and most operations are short.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch

Piece = TypeVar("Piece")
Result = TypeVar("Result")


def map_over_cores(work: Callable[[Piece], Result], pieces: Sequence[Piece]) -> list[Result]:
    """With gradients, or with too few pieces to keep every core busy, the cores share each piece as usual."""
    cores, bf16 = torch.get_num_threads(), torch.is_autocast_enabled("cpu")
    inference = torch.is_inference_mode_enabled()
    if torch.is_grad_enabled() or not 1 < cores <= len(pieces):
        return list(map(work, pieces))

    def alone(piece: Piece) -> Result:
        # A new thread inherits none of these modes.
        with torch.inference_mode(inference), torch.no_grad(), torch.autocast("cpu", torch.bfloat16, enabled=bf16):
            return work(piece)

    try:
        with ThreadPoolExecutor(cores, initializer=torch.set_num_threads, initargs=(1,)) as pool:
            return list(pool.map(alone, pieces))
    finally:
        torch.set_num_threads(cores)
