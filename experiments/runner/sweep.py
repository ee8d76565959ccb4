"""`--multirun`: every job gets its turn, whatever happens to the others, and the sweep ends with one table.

A launcher may run a job on another machine, so each leaves its outcome in a file, for the sweep to collect.
"""

import gc
import os
import shutil
import sys
import traceback
import uuid
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from contextvars import ContextVar
from functools import wraps
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException
from hydra.experimental.callback import Callback
from omegaconf import DictConfig
from omegaconf.errors import OmegaConfBaseException

from imrag.errors import ImragError, RunError, first_line
from imrag.loading.compose import prepare_hydra
from imrag.reporting.report import report
from imrag.reporting.systems import SWEEP_PAGE
from imrag.runtime import progress
from imrag.runtime.files import read_json, write_json
from imrag.runtime.runs import Run

from .system_files import Systems, expand, with_own_overrides

Task = Callable[[DictConfig], Run | None]

CALLBACK = f"++hydra.callbacks.imrag._target_={__name__}.Start"

_parent: ContextVar[Path | None] = ContextVar("parent", default=None)


class Start(Callback):
    """Hydra tells only its callbacks where a sweep goes."""

    def on_multirun_start(self, config: DictConfig, **_: Any) -> None:
        _parent.set(Path(config.hydra.sweep.dir))


class _JobError(RunError):
    """Tells the launcher that a job failed."""


def run_sweep(app: Callable[[Any], Callable[[], None]], job: Task, overrides: Sequence[str]) -> None:
    # Ray would report its use over the network, and shorten the jobs' lines that look alike.
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    os.environ.setdefault("RAY_DEDUP_LOGS", "0")
    folder, here = f".outcomes-{uuid.uuid4().hex[:8]}", Path.cwd()
    expanded, systems = expand(overrides)
    sys.argv = [*(argument for argument in sys.argv if argument not in overrides), *expanded]
    parsed = OverridesParser.create().parse_overrides(expanded)
    shared = {override.get_key_element() for override in parsed if not override.is_sweep_override()}

    @wraps(job)
    def recorded(composed: DictConfig) -> None:
        # A cluster's worker starts elsewhere, and paths may be relative.
        with suppress(OSError):
            os.chdir(here)
        prepare_hydra()
        now = HydraConfig.get()
        outcome = _attempt(job, composed, shared, systems)
        write_json(Path(now.sweep.dir) / folder / f"{now.job.num}.json", outcome)
        if "failure" in outcome:
            raise _JobError(outcome["failure"])

    _parent.set(None)
    lost = None
    try:
        app(recorded)()
    except _JobError:
        pass
    except (HydraException, OmegaConfBaseException):
        raise
    except Exception as error:  # each launcher has its own for a job that was killed, or never started
        lost = f"the launcher failed: {type(error).__name__}: {first_line(error)}"
    finally:
        outcomes = _collect(folder)
    _conclude(outcomes, lost)


def _attempt(job: Task, composed: DictConfig, shared: Collection[str], systems: Systems) -> dict[str, Any]:
    """A job is named by its overrides, less those whose keys all jobs share."""
    now = HydraConfig.get()
    own = [text for text in now.overrides.task if text.partition("=")[0] not in shared]
    own = [f"run={composed.run}" if text.startswith("saved=") else text for text in own]
    name = f"job {now.job.num}" + f" ({' '.join(own)})" * bool(own)
    progress.note("")
    progress.note(name)
    # The job before may still hold its models in a reference cycle.
    gc.collect()
    try:
        run = job(with_own_overrides(composed, systems) if systems else composed)
        return {"evaluated": str(run.folder) if run is not None and run.finished("eval") else None}
    except (ImragError, OSError, OmegaConfBaseException) as error:
        reason = first_line(error)
    except Exception as error:  # a bug in a user's component, or a GPU out of memory
        traceback.print_exc()
        reason = f"{type(error).__name__}: {first_line(error)}"
    progress.warn(f"job {now.job.num} failed: {reason}")
    return {"failure": f"{name} failed: {reason}"}


def _collect(folder: str) -> list[dict[str, Any]]:
    if (parent := _parent.get()) is None:
        return []
    outcomes = list(map(read_json, sorted((parent / folder).glob("[0-9]*.json"), key=lambda path: int(path.stem))))
    shutil.rmtree(parent / folder, ignore_errors=True)
    return outcomes


def _conclude(outcomes: list[dict[str, Any]], lost: str | None) -> None:
    failures = [outcome["failure"] for outcome in outcomes if "failure" in outcome]
    if folders := [Path(outcome["evaluated"]) for outcome in outcomes if outcome.get("evaluated")]:
        progress.note("")
        report(folders, outs=[folders[0].parent / SWEEP_PAGE], notes=[f"Left out: {failure}" for failure in failures])
    if failures or lost:
        summary = lost or f"{len(failures)} of {len(outcomes)} jobs failed"
        raise RunError(f"{summary}; the same command runs only what is left. {'; '.join(failures)}".rstrip())
