"""`imrag export` writes a run's models for use without imrag, or pushes them to the Hub with the run."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from omegaconf import DictConfig

from imrag.errors import ConfigError, RunError
from imrag.evaluation.results import read_results
from imrag.exporting.folder import export
from imrag.exporting.run_copy import run_files
from imrag.index.corpus import Corpus
from imrag.loading.components import checked
from imrag.loading.compose import resolved
from imrag.loading.overrides import names_a_file
from imrag.loading.parts import Parts
from imrag.loading.saved_runs import load_weights, trained_weights
from imrag.reporting.caveats import of_evaluation, of_run
from imrag.runtime import hub, progress
from imrag.runtime.files import atomic
from imrag.runtime.privacy import has_public_text
from imrag.runtime.runs import Config, Run

from ..runner.launch import launch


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
    with_text = checked("share_text", config["share_text"], bool) or has_public_text(run.config(trust=True))
    if out.startswith(hub.SCHEME):
        _push(config, run, out, with_text=with_text)
    else:
        folder = Path(out).expanduser().resolve()
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise RunError(f"out={out} exists already; choose a new or empty folder")
        with atomic(folder) as unfinished:
            _write(config, run, unfinished, with_text=with_text)
    if not with_text:
        progress.note("The run's monologues may quote your own data, so they were left out; share_text=true adds them")
    progress.note(f"Wrote {out}")


def _push(config: Config, run: Run, address: str, *, with_text: bool) -> None:
    private = checked("private", config["private"], bool)
    if (other := checked("monologues", config["monologues"], str | None)) and not config["share_text"]:
        evaluation = Run(Path(other).expanduser())
        if not (evaluation.exists and has_public_text(evaluation.config(trust=True))):
            raise ConfigError(f"monologues={other} may quote your own data; add share_text=true to push them")
    with tempfile.TemporaryDirectory() as temporary:
        exported, downloaded = Path(temporary) / "export", config["run"].startswith(hub.SCHEME)
        kept = run_files(run, Path(temporary) / "run", with_text=with_text, downloaded=downloaded)
        _write(config, run, exported, with_text=with_text)
        files = {path.relative_to(exported).as_posix(): path for path in sorted(exported.rglob("*")) if path.is_file()}
        hub.push(files | {f"run/{name}": path for name, path in kept.items()}, address, private=private)


def _write(config: Config, run: Run, folder: Path, *, with_text: bool) -> None:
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
    shown = read_results(Path(other).expanduser()) if other else scored if with_text else None
    caveats = [caveat.text for caveat in (*of_run(run), *(of_evaluation(scored) if scored else ()))]
    roles = {trained.role: parts.trained_part(trained.role) for trained in weights}
    export(folder, roles, run.config(trust=True), scored, shown.records if shown else (), caveats)
