"""`--multirun`: every job gets its turn, whatever happens to the others, and the sweep ends with one table."""

import gc
import traceback
from collections.abc import Callable
from functools import wraps
from typing import Any

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig
from omegaconf.errors import OmegaConfBaseException

from imrag import progress
from imrag.errors import ImragError, RunError, first_line
from imrag.reporting.systems import SWEEP_PAGE
from imrag.runs import Run

from .report import report


class _JobError(RunError):
    """Tells the launcher, which may be on another machine, that a job failed."""


def run_sweep(app: Callable[[Any], Callable[[], None]], job: Callable[[DictConfig], Run | None]) -> None:
    runs: list[Run | None] = []
    failures: list[str] = []

    @wraps(job)
    def recorded(composed: DictConfig) -> None:
        now = HydraConfig.get()
        name = f"job {now.job.num} ({' '.join(now.overrides.task)})"
        progress.note(f"\n{name}")
        # The job before may still hold its models in a reference cycle.
        gc.collect()
        try:
            runs.append(job(composed))
            return
        except (ImragError, OSError, OmegaConfBaseException) as error:
            reason = first_line(error)
        except Exception as error:  # a bug in a user's component, or a GPU out of memory
            traceback.print_exc()
            reason = f"{type(error).__name__}: {first_line(error)}"
        failures.append(f"{name} failed: {reason}")
        progress.warn(f"job {now.job.num} failed: {reason}")
        # Raised out here, so that it does not keep the failed job's frames alive.
        raise _JobError(failures[-1])

    try:
        app(recorded)()
    except _JobError:
        if not failures:
            raise
    if folders := [run.folder for run in runs if run is not None and run.finished("eval")]:
        progress.note("")
        report(folders, outs=[folders[0].parent / SWEEP_PAGE], notes=[f"Left out: {failure}" for failure in failures])
    if failures:
        raise RunError(
            f"{len(failures)} of {len(runs) + len(failures)} jobs failed; the same command runs only what is left. "
            + "; ".join(failures)
        )
