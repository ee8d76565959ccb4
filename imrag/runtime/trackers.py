"""Sends a run's config, curves and sample monologues to W&B or MLflow, through `accelerate`'s trackers."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from imrag.errors import ConfigError, first_line
from imrag.runtime import progress, ranks
from imrag.runtime.extras import require
from imrag.runtime.files import digest
from imrag.runtime.privacy import has_public_text, shareable
from imrag.runtime.runs import Config, flatten

Name = Literal["wandb", "mlflow"] | None
_PROJECT = "imrag"
# Each library would record the command line, the machine's and the user's names, and local paths by itself.
_WANDB_SETTINGS = {
    "console": "off",
    "disable_git": True,
    "save_code": False,
    "x_disable_meta": True,
    "x_save_requirements": False,
    "host": "",
}
_MLFLOW_TAGS = {"mlflow.source.name": _PROJECT, "mlflow.user": "", "mlflow.source.git.repoURL": ""}


@dataclass
class _Open:
    tracker: Any
    library: Any
    with_text: bool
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
            tracker = tracking.WandBTracker(
                project, name=folder.name, id=id_, resume="allow", dir=str(folder), settings=_WANDB_SETTINGS
            )
        else:
            begun = library.search_runs(
                filter_string=f"tags.imrag_run = '{id_}'", search_all_experiments=True, output_format="list"
            )
            tracker = tracking.MLflowTracker(
                _PROJECT, run_id=begun[0].info.run_id if begun else None, run_name=folder.name
            )
            tracker.tags = _MLFLOW_TAGS | (tracker.tags or {})
        tracker.start()
        if name == "mlflow":
            library.set_tag("imrag_run", id_)
        # MLflow refuses to change a parameter, and a run may resume on another device.
        if name == "wandb" or not begun:
            tracker.store_init_configuration(dict(flatten(shareable(config))))
    except Exception as error:  # the two libraries and their HTTP clients share no base class
        raise ConfigError(f"tracker={name} cannot start: {first_line(error)}") from error
    _open = _Open(tracker, library, with_text=config.get("share_text") is True or has_public_text(config))
    status = "FAILED"
    try:
        yield
        status = "FINISHED"
    except KeyboardInterrupt:
        status = "KILLED"
        raise
    finally:
        _open = None
        if name == "wandb":
            tracker.run.finish(exit_code=int(status != "FINISHED"))
        else:
            library.end_run(status)


def begin_stage(name: str) -> None:
    """What is logged from here on goes under this name, with steps of its own."""
    if _open is not None:
        _open.stage = name
        if _open.tracker.name == "wandb":
            _open.tracker.run.define_metric(f"{name}/*", step_metric=f"{name}/step")


def log(metrics: Mapping[str, float], step: int = 0) -> None:
    if _open is None:
        return
    named = {f"{_open.stage}/{name}": value for name, value in metrics.items()}
    if _open.tracker.name == "wandb":
        # W&B's own step may never go back, and each stage counts from 0.
        _open.tracker.log(named | {f"{_open.stage}/step": step})
    else:
        _open.tracker.log(named, step=step)


def log_note(name: str, text: str) -> None:
    if _open is None:
        return
    if _open.tracker.name == "wandb":
        _open.tracker.run.summary[f"{_open.stage}/{name}"] = text
    else:
        _open.library.set_tag(f"{_open.stage}/{name}", text)


def log_texts(name: str, rows: Sequence[Mapping[str, Any]]) -> None:
    """Logs a table that quotes the run's data."""
    if _open is None:
        return
    if not _open.with_text:
        progress.note(f"The tracker gets no {name}, since they may quote your own data; share_text=true sends them")
        return
    name = f"{_open.stage}/{name}"
    if _open.tracker.name == "wandb":
        _open.tracker.log_table(name, columns=list(rows[0]), data=[list(row.values()) for row in rows])
    else:
        _open.library.log_table({key: [row[key] for row in rows] for key in rows[0]}, f"{name}.json")
