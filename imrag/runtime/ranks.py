"""Several processes on one run, as `accelerate launch` starts them. They share a file system, and run the same code.

Every rank must make the same calls here, in the same order. In a lone process each is a plain call, with no torch.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, TypeVar

from imrag.errors import ConfigError, RunError, first_line
from imrag.runtime import progress

Item = TypeVar("Item")
Result = TypeVar("Result")

# One rank may wait hours for another to build an index. A dead one is noticed at once, by its closed socket.
_TIMEOUT = timedelta(days=7)

_group: Any = None


def launched() -> bool:
    return int(os.environ.get("WORLD_SIZE", "1")) > 1


def _refuse_wrappers() -> None:
    """The launcher's settings would wrap a model for good, and roles share models from stage to stage."""
    if any(os.environ.get(f"ACCELERATE_USE_{name}") == "true" for name in ("FSDP", "DEEPSPEED", "MEGATRON_LM")):
        raise ConfigError("launch with accelerate's --multi_gpu alone; to shard the models, add fsdp=true")
    if os.environ.pop("ACCELERATE_MIXED_PRECISION", "no") != "no":
        progress.warn("accelerate's mixed_precision is ignored; the keys precision and dtype set it")


def _join(device: str) -> None:
    """Joins the process group, and takes this rank's GPU."""
    global _group
    if _group is None and launched():
        import torch
        from accelerate import PartialState

        PartialState(cpu=device == "cpu" or not torch.cuda.is_available(), timeout=_TIMEOUT)
        # Objects travel over the CPU, so that waiting keeps no GPU busy.
        _group = torch.distributed.new_group(backend="gloo", timeout=_TIMEOUT)


def world_size() -> int:
    return 1 if _group is None else int(_group.size())


def rank() -> int:
    return 0 if _group is None else int(_group.rank())


def is_main() -> bool:
    return rank() == 0


def gather(value: Item) -> list[Item]:
    """Returns every rank's value, in the order of the ranks."""
    if _group is None:
        return [value]
    import torch

    values: list[Any] = [None] * world_size()
    torch.distributed.all_gather_object(values, value, group=_group)
    return values


def add_up(metrics: dict[str, float]) -> dict[str, float]:
    shares = gather(metrics)
    return {name: sum(share.get(name, 0.0) for share in shares) for name in shares[0]}


def barrier() -> None:
    gather(None)


def on_main(work: Callable[[], Result]) -> Result:
    """The first rank does the work, and all get its result."""
    result: Any = gather(work() if is_main() else None)[0]
    return result  # type: ignore[no-any-return]


def map_sharded(items: Sequence[Item], work: Callable[[Sequence[Item]], list[Result]]) -> list[Result]:
    """Each rank works on its own shard, and all get every result, in order."""
    own = items[len(items) * rank() // world_size() : len(items) * (rank() + 1) // world_size()]
    return [result for share in gather(work(own) if own else []) for result in share]


@contextmanager
def process_group(device: str) -> Iterator[None]:
    """Joins the other ranks, if there are any. Only the first shows its progress."""
    _refuse_wrappers()
    _join(device)
    progress.console.quiet = not is_main()
    try:
        yield
    except RuntimeError as error:
        if _group is None or "gloo" not in str(error):
            raise
        cause = first_line(error).partition("] ")[2].partition(". ")[0]
        raise RunError(f"another process of this run has ended ({cause}); the same command resumes") from error
