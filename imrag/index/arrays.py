"""NumPy arrays in an index: written atomically, and never pickled."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from imrag.runtime.files import atomic

Array = NDArray[Any]


def save(path: Path, array: Array) -> None:
    with atomic(path) as temporary, temporary.open("wb") as file:
        np.save(file, array, allow_pickle=False)


def load(path: Path) -> Array:
    """Maps the file as a plain array, since slicing a `memmap` costs several times as much."""
    return np.asarray(np.load(path, mmap_mode="r", allow_pickle=False))
