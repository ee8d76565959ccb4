"""Sends a run's config, curves and sample monologues to W&B or MLflow, through `accelerate`'s trackers."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from imrag.errors import ConfigError, first_line
from imrag.runtime import ranks
from imrag.runtime.extras import require
from imrag.runtime.files import digest
from imrag.runtime.runs import Config, flatten

Name = Literal["wandb", "mlflow"] | None
_PROJECT = "imrag"


@dataclass
class _Open:
    tracker: Any
    library: Any
    stage: str = ""


_open: _Open | None = None


@contextmanager
def tracking(name: Name, folder: Path, config: Config) -> Iterator[None]:
    """All stages log to one run of the tracker, and a run that resumes goes on with it."""
    global _open
    if name is None or not ranks.is_main():
        yield
        return
    library = require(name, extra=name)
    from accelerate import PartialState, tracking

    PartialState(cpu=config["device"] == "cpu")
    # run.json is written once, so its time tells this run from an earlier one in the same place.
    id_ = digest([str(folder.resolve()), (folder / "run.json").stat().st_mtime_ns])
    try:
        if name == "wandb":
            project = library.setup().settings.project or _PROJECT
            tracker = tracking.WandBTracker(project, name=folder.name, id=id_, resume="allow", dir=str(folder))
        else:
            begun = library.search_runs(
                filter_string=f"tags.imrag_run = '{id_}'", search_all_experiments=True, output_format="list"
            )
            tracker = tracking.MLflowTracker(
                _PROJECT, run_id=begun[0].info.run_id if begun else None, run_name=folder.name
            )
        tracker.start()
        if name == "mlflow":
            library.set_tag("imrag_run", id_)
        # MLflow refuses to change a parameter, and a run may resume on another device.
        if name == "wandb" or not begun:
            tracker.store_init_configuration(dict(flatten(config)))
    except Exception as error:  # the two libraries and their HTTP clients share no base class
        raise ConfigError(f"tracker={name} cannot start: {first_line(error)}") from error
    _open = _Open(tracker, library)
    try:
        yield
    finally:
        _open = None
        tracker.finish()


def begin_stage(name: str) -> None:
    """What is logged from here on goes under this name, with steps of its own."""
    if _open is not None:
        _open.stage = name
        if _open.tracker.name == "wandb":
            _open.tracker.run.define_metric(f"{name}/*", step_metric=f"{name}/step")


def log(figures: Mapping[str, float], step: int = 0) -> None:
    if _open is None:
        return
    named = {f"{_open.stage}/{name}": value for name, value in figures.items()}
    if _open.tracker.name == "wandb":
        # W&B's own step may never go back, and each stage counts from 0.
        _open.tracker.log(named | {f"{_open.stage}/step": step})
    else:
        _open.tracker.log(named, step=step)


def log_table(name: str, rows: Sequence[Mapping[str, Any]]) -> None:
    if _open is None:
        return
    name = f"{_open.stage}/{name}"
    if _open.tracker.name == "wandb":
        _open.tracker.log_table(name, columns=list(rows[0]), data=[list(row.values()) for row in rows])
    else:
        _open.library.log_table({key: [row[key] for row in rows] for key in rows[0]}, f"{name}.json")
