"""`imrag export` writes a run's models for use without imrag, or pushes them to the Hub with the run."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from omegaconf import DictConfig

from imrag.errors import ConfigError, RunError
from imrag.evaluation.results import read_results
from imrag.exporting.folder import export
from imrag.index.corpus import Corpus
from imrag.runtime import hub, progress
from imrag.runtime.files import atomic, is_clutter
from imrag.runtime.runs import Config, Run

from ..runner.components import checked
from ..runner.compose import resolved
from ..runner.launch import launch
from ..runner.overrides import names_a_file
from ..runner.parts import Parts
from ..runner.saved_runs import load_weights, trained_weights


def main(arguments: Sequence[str]) -> None:
    arguments = list(arguments)
    for place, argument in enumerate(arguments):
        if names_a_file(argument) or not (argument.startswith(("-", "~")) or "=" in argument):
            arguments[place] = f"run={argument}"
            break
        if argument.startswith("-"):
            break
    launch("export", _export, arguments)


def _export(composed: DictConfig) -> None:
    config = resolved(composed, also=("monologues", "private"))
    if config["run"] is None or config["out"] is None:
        raise ConfigError("name the run and where it goes: imrag export RUN out=DIR")
    run, out = Run(hub.run_folder(config["run"])), checked("out", config["out"], str)
    if out.startswith(hub.SCHEME):
        with tempfile.TemporaryDirectory() as temporary:
            _write(config, run, Path(temporary))
            files = _files(Path(temporary)) | {f"run/{name}": path for name, path in _files(run.folder).items()}
            hub.push(files, out, private=checked("private", config["private"], bool))
    else:
        folder = Path(out).expanduser().resolve()
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise RunError(f"out={out} exists already; choose a new or empty folder")
        with atomic(folder) as unfinished:
            _write(config, run, unfinished)
    progress.note(f"Wrote {out}")


def _write(config: Config, run: Run, folder: Path) -> None:
    weights = trained_weights(config)
    if not weights:
        raise RunError(f"{run.folder} has no trained model to export")
    # Nothing is searched, so the run's data may have stayed on another machine. The weights are saved as trained.
    parts = Parts(config | {"device": "cpu", "precision": None})
    parts.corpus = Corpus(name="none", passages=())
    load_weights(parts, weights)
    # The run's own evaluation is of its last weights.
    scored = read_results(run.folder) if run.finished("eval") and config["checkpoint"] is None else None
    other = checked("monologues", config["monologues"], str | None)
    shown = scored if other is None else read_results(Path(other).expanduser())
    roles = {trained.role: parts.trained_part(trained.role) for trained in weights}
    export(folder, roles, run.config(trust=True), scored, shown.records if shown else ())


def _files(folder: Path) -> dict[str, Path]:
    """Leaves out locks, clutter and the checkpoints of a stage in progress."""
    found = {path.relative_to(folder): path for path in sorted(folder.rglob("*")) if path.is_file()}
    return {
        name.as_posix(): path
        for name, path in found.items()
        if not any(is_clutter(part) or part.endswith(".unfinished") for part in name.parts)
    }
