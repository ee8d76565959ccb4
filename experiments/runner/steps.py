"""One stage of a run: reused if it is finished anywhere, and else run or resumed."""

import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from imrag.errors import DamagedError, RunError
from imrag.loading.parts import Parts
from imrag.runtime import progress, ranks
from imrag.runtime.files import check_files, checksums, copy_tree, digest, read_record, write_json, writing
from imrag.runtime.runs import Run, cure_for, read_summary
from imrag.stage import Stage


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


def with_saved_key(step: Step, run: Run) -> Step:
    """Returns the step under the key that the run has for it, if it has begun."""
    for record in (run.stage(step.name) / "stage.json", run.unfinished(step.name) / "stage.json"):
        if record.exists():
            return replace(step, key=read_record(record, cure_for(record), key=str)["key"])
    # Its weights follow from those stages, so it must not pass in the cache for one that today's stages made.
    return replace(step, key=digest([step.key, str(run.folder.resolve())]))


def finish(step: Step, parts: Parts, run: Run, *, in_sweep: bool) -> None:
    folder, cached = run.stage(step.name), parts.cache / "stages" / step.key
    shares = step.product and ranks.is_main() and not run.finished(step.name)
    with _stage_lock(step, cached) if shares else nullcontext():
        reused = ranks.on_main(lambda: _reuse(step, run, cached, in_sweep=in_sweep))
        if not reused:
            with writing(run.unfinished(step.name)):
                _execute(step, parts, folder, run.unfinished(step.name))
        ranks.on_main(lambda: _publish(step, run, cached, fresh=not reused))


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
        # Weights are checked as they are loaded.
        if step.product and not step.stage.trains:
            check_files(folder, summary["checksums"], cure_for(folder / "stage.json"))
        progress.note(f"{step.name}: already finished")
        return True
    if folder.exists():
        raise DamagedError(f"{folder / 'stage.json'} is missing", cure_for(folder / "stage.json"))
    twins = [cached] if step.product and cached.is_dir() else []
    for twin in chain(twins, _finished_by_siblings(step, run) if in_sweep else ()):
        try:
            _check_copy(step, twin)
        except DamagedError as error:
            progress.warn(f"{error.fault}; the stage is made again")
            if twin == cached:
                shutil.rmtree(cached, ignore_errors=True)
        else:
            copy_tree(twin, folder)
            progress.note(f"{step.name}: reused from {twin}")
            return True
    return False


def _check_copy(step: Step, folder: Path) -> None:
    """Checks a finished stage before it is copied, so that damage does not spread."""
    summary = read_summary(folder)
    if (summary["key"], summary["trains"]) != (step.key, step.stage.trains):
        raise DamagedError(f"{folder / 'stage.json'} is damaged: it names another stage")
    check_files(folder, summary["checksums"])
    if step.stage.trains:
        # Late, so that an evaluation without models does not wait for torch.
        from imrag.models.weights import read_weights

        read_weights(folder / f"{step.stage.trains}.safetensors")


def _publish(step: Step, run: Run, cached: Path, *, fresh: bool) -> None:
    folder = run.stage(step.name)
    shutil.rmtree(run.unfinished(step.name), ignore_errors=True)
    if step.product and not cached.exists():
        # The run is whole without the cache.
        with suppress(OSError, DamagedError):
            if not fresh:
                _check_copy(step, folder)
            copy_tree(folder, cached)


def _finished_by_siblings(step: Step, run: Run) -> Iterator[Path]:
    """A sweep shares evaluations too. In the cache, one would outlive an edit to the user's own agent."""
    for sibling in map(Run, sorted(run.folder.parent.iterdir())):
        with suppress(RunError, OSError):
            if sibling.job() and (sibling.finished(step.name) or {}).get("key") == step.key:
                yield sibling.stage(step.name)


def _check_key(summary: dict[str, Any], step: Step, folder: Path) -> None:
    if summary.get("key") != step.key:
        raise RunError(f"{folder} was made with other data, models or code than this command finds; choose another out")


def _execute(step: Step, parts: Parts, folder: Path, unfinished: Path) -> None:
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
        # A kill may have left the summary behind. Weights hold their own checksum.
        (out / "stage.json").unlink(missing_ok=True)
        files = {"checksums": checksums(out, without=f"{role}.safetensors")}
        write_json(out / "stage.json", spent | {"family": step.family, "trains": role} | summary | files)
        out.rename(folder)
    progress.note(f"{step.name}: finished in {spent['minutes']:.1f} minutes")


def _begin(step: Step, record: Path, out: Path) -> dict[str, Any]:
    resumed = record.exists()
    before: dict[str, Any] = {"key": step.key, "minutes": 0.0}
    if resumed:
        before = read_record(record, cure_for(record), key=str, minutes=int | float)
    _check_key(before, step, record.parent)
    write_json(record, before)
    out.mkdir(exist_ok=True)
    # A kill in the middle of a write leaves its temporary file behind.
    for leftover in out.glob(".*.tmp"):
        leftover.unlink()
    progress.note(f"{step.name}: {'resuming' if resumed else 'starting'}")
    return before
