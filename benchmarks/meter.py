"""Measures a side of a benchmark. The peer's environment imports this too, so it needs nothing of imrag."""

import json
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any, TypeVar

Result = TypeVar("Result")


def peak_gb() -> float:
    # Linux hands a parent's `ru_maxrss` on to its child, and keeps the child's own peak in /proc.
    status = Path("/proc/self/status")
    if status.exists():
        return int(status.read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e9
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e9


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def in_subprocess(work: Callable[..., Result], *arguments: Any) -> Result:
    """Runs the work in a new process, so that its peak memory is its own."""
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def serve_job(work: Callable[[dict[str, Any]], dict[str, Any]]) -> None:
    """A peer's process reads its job from the first file that it is given, and writes its figures to the second."""
    Path(sys.argv[2]).write_text(json.dumps(work(json.loads(Path(sys.argv[1]).read_bytes()))))


def count_tokens(model: Any) -> list[int]:
    """Returns a list that grows by the ids of each pass through the model or a later copy of it, padding included."""
    counts: list[int] = []
    table = model.get_input_embeddings()
    for layer in model.modules():
        if type(layer) is type(table) and layer.weight.shape == table.weight.shape:
            layer.register_forward_pre_hook(lambda _, inputs: counts.append(inputs[0].numel()))
    return counts
