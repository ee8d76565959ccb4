"""One stage of a run: reused if it is finished anywhere, and else run or resumed."""

import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from imrag.errors import RunError
from imrag.runtime import progress, ranks
from imrag.runtime.files import link_tree, read_json, write_json
from imrag.runtime.runs import Run
from imrag.stage import Stage

from .parts import Parts


@dataclass(frozen=True, kw_only=True)
class Step:
    name: str
    stage: Stage
    key: str
    """Names everything that the stage's result depends on."""
    family: str
    """The same without any seed, so that a report can tell which runs are seeds of one system."""

    @property
    def product(self) -> str | None:
        """Names what later stages may build on: a role's weights, or the files of a stage that `makes` something."""
        return self.stage.trains or getattr(self.stage, "makes", None)


def finish(step: Step, parts: Parts, run: Run, *, in_sweep: bool) -> None:
    folder, cached = run.stage(step.name), parts.cache / "stages" / step.key
    shares = step.product and ranks.is_main() and not run.finished(step.name)
    with _stage_lock(step, cached) if shares else nullcontext():
        if not ranks.on_main(lambda: _reuse(step, run, cached, in_sweep=in_sweep)):
            _execute(step, parts, folder)
        ranks.on_main(lambda: _publish(step, folder, cached))


@contextmanager
def _stage_lock(step: Step, cached: Path) -> Iterator[None]:
    """Of parallel jobs that share a stage, one runs it, and the others wait for its result."""
    with ExitStack() as held:
        # Without a lock, as on a cache that is read-only, each job runs the stage for itself.
        with suppress(OSError, NotImplementedError):
            lock = FileLock(cached.with_suffix(".lock"))
            try:
                held.enter_context(lock.acquire(timeout=0))
            except Timeout:
                progress.note(f"{step.name}: waiting for another job that runs the same stage")
                held.enter_context(lock)
        yield


def _reuse(step: Step, run: Run, cached: Path, *, in_sweep: bool) -> bool:
    """Says whether the stage is finished already, here or elsewhere."""
    folder = run.stage(step.name)
    if summary := run.finished(step.name):
        _check_key(summary, step, folder)
        progress.note(f"{step.name}: already finished")
        return True
    twin = cached if step.product and cached.is_dir() else _finished_by_a_sibling(step, run) if in_sweep else None
    if twin is not None:
        link_tree(twin, folder)
        progress.note(f"{step.name}: reused from {twin}")
    return twin is not None


def _publish(step: Step, folder: Path, cached: Path) -> None:
    shutil.rmtree(_unfinished(folder), ignore_errors=True)
    if step.product and not cached.exists():
        # The run is whole without the cache.
        with suppress(OSError):
            link_tree(folder, cached)


def _finished_by_a_sibling(step: Step, run: Run) -> Path | None:
    """A sweep shares evaluations too. In the cache, one would outlive an edit to the user's own agent."""
    for sibling in map(Run, sorted(run.folder.parent.iterdir())):
        with suppress(RunError, OSError):
            if sibling.job() and (sibling.finished(step.name) or {}).get("key") == step.key:
                return sibling.stage(step.name)
    return None


def _unfinished(folder: Path) -> Path:
    return folder.with_name(f"{folder.name}.unfinished")


def _check_key(summary: dict[str, Any], step: Step, folder: Path) -> None:
    if summary.get("key") != step.key:
        raise RunError(
            f"{folder} was made with other data, models or imrag version than this command finds; choose another out"
        )


def _execute(step: Step, parts: Parts, folder: Path) -> None:
    unfinished = _unfinished(folder)
    record, out = unfinished / "stage.json", unfinished / "out"
    before = ranks.on_main(lambda: _begin(step, record, out))
    started = time.monotonic()
    try:
        summary = step.stage.run(parts, out, unfinished / "work")
    finally:
        spent = before | {"minutes": before["minutes"] + (time.monotonic() - started) / 60}
        if ranks.is_main():
            write_json(record, spent)
    ranks.barrier()
    if ranks.is_main():
        if role := step.stage.trains:
            parts.weights(role).save(out / f"{role}.safetensors")
        write_json(out / "stage.json", spent | {"family": step.family, "trains": step.stage.trains} | summary)
        out.rename(folder)
    progress.note(f"{step.name}: finished in {spent['minutes']:.1f} minutes")


def _begin(step: Step, record: Path, out: Path) -> dict[str, Any]:
    resumed = record.exists()
    before: dict[str, Any] = read_json(record) if resumed else {"key": step.key, "minutes": 0.0}
    _check_key(before, step, record.parent)
    write_json(record, before)
    out.mkdir(exist_ok=True)
    # A kill in the middle of a write leaves its temporary file behind.
    for leftover in out.glob(".*.tmp"):
        leftover.unlink()
    progress.note(f"{step.name}: {'resuming' if resumed else 'starting'}")
    return before
