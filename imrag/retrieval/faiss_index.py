"""Builds and searches an index of FAISS's. This module must not import torch.

On macOS the two libraries each bring an OpenMP runtime, and a process that loads both crashes
(pytorch/pytorch#149201). So there FAISS gets a process of its own.
"""

import os
import pickle
import platform
import subprocess
import sys
import threading
import weakref
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from imrag.errors import SearchIndexError

CODE_BOOK = 256
POINTS_PER_LIST = 39


class FaissIndex:
    def __init__(self) -> None:
        self._faiss: Any = import_module("faiss")

    def build(self, layout: str, shards: Sequence[Path], size: int, dimension: int, path: Path) -> None:
        faiss = self._faiss
        built = faiss.index_factory(dimension, layout, faiss.METRIC_INNER_PRODUCT)
        if not built.is_trained:
            # FAISS would warn once for each byte of the code that a small corpus is small.
            built.pq.cp.min_points_per_centroid = 1
            stride = max(1, size // (2 * POINTS_PER_LIST * max(built.nlist, CODE_BOOK)))
            built.train(np.concatenate([np.load(shard)[::stride].copy() for shard in shards]))
        threads = faiss.omp_get_max_threads()
        # With several threads, HNSW's graph would depend on which comes first.
        faiss.omp_set_num_threads(1 if layout.startswith("HNSW") else threads)
        try:
            for shard in shards:
                built.add(np.load(shard))
        finally:
            faiss.omp_set_num_threads(threads)
        faiss.write_index(built, str(path))

    def open(self, path: Path, parameters: dict[str, int]) -> None:
        self._index = self._faiss.read_index(str(path), self._faiss.IO_FLAG_MMAP_IFC)
        for name, value in parameters.items():
            self._faiss.ParameterSpace().set_index_parameter(self._index, name, value)

    def search(self, query: NDArray[Any], k: int) -> list[tuple[int, float]]:
        scores, rows = self._index.search(query[None], min(k, self._index.ntotal))
        return list(zip(rows[0].tolist(), scores[0].tolist(), strict=True))


def faiss_index() -> FaissIndex:
    return cast(FaissIndex, _InOwnProcess()) if platform.system() == "Darwin" else FaissIndex()


class _InOwnProcess:
    """Passes each call to a child. One from `multiprocessing` would import the main script, and torch with it."""

    def __init__(self) -> None:
        command = [sys.executable, "-P", "-m", __name__]
        # Ctrl-C is for the parent, which may have work to finish first.
        self._child: Any = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, process_group=0)
        self._close = weakref.finalize(self, _end, self._child)
        self._lock = threading.Lock()

    def __getattr__(self, method: str) -> Any:
        return partial(self._call, method)

    def _call(self, method: str, *arguments: Any) -> Any:
        with self._lock:
            try:
                pickle.dump((method, arguments), self._child.stdin)
                self._child.stdin.flush()
                result = pickle.load(self._child.stdout)
            except (EOFError, OSError, ValueError) as error:
                raise SearchIndexError("FAISS's process has ended, perhaps for lack of memory") from error
            except KeyboardInterrupt:
                # Its reply would otherwise be taken for the next call's.
                self._close()
                raise
        if isinstance(result, Exception):
            raise result
        return result


def _end(child: Any) -> None:
    with suppress(BrokenPipeError), child:
        child.kill()


def _serve() -> None:
    # Whatever FAISS prints must stay out of the replies.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    index = FaissIndex()
    with suppress(EOFError, BrokenPipeError):
        while True:
            method, arguments = pickle.load(sys.stdin.buffer)
            try:
                result = getattr(index, method)(*arguments)
            except Exception as error:  # the parent raises it
                result = error
            pickle.dump(result, replies)
            replies.flush()


if __name__ == "__main__":
    _serve()
