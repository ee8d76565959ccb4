"""Chooses the files of a run that go with a push. A file that is not named here stays behind."""

from pathlib import Path

import yaml

from imrag.errors import RunError
from imrag.evaluation.results import FILES
from imrag.runtime.files import read_json, write_json, write_text
from imrag.runtime.privacy import shareable, without_folders
from imrag.runtime.runs import Run

_SUMMARY = ("key", "family", "trains", "minutes", "steps", "best_step", "seconds_per_question")


def run_files(run: Run, scratch: Path, *, with_text: bool, downloaded: bool) -> dict[str, Path]:
    """Returns each file under its name in the run. Those that held local paths are written anew in `scratch`.

    A run that was `downloaded` is made of links into the Hub's cache.
    """
    files = {name: run.folder / name for name in _names(run, with_text=with_text) if (run.folder / name).is_file()}
    for name, path in files.items():
        if ".." in Path(name).parts or not (downloaded or path.resolve().is_relative_to(run.folder.resolve())):
            raise RunError(f"{path} leads out of the run's folder, so it is not pushed; put the file itself there")
        if name == "config.yaml":
            config = shareable(run.config(trust=True))
            write_text(scratch / name, yaml.safe_dump(config, sort_keys=False, allow_unicode=True))
        elif name == "run.json":
            write_json(scratch / name, {key: value for key, value in read_json(path).items() if key != "job"})
        elif name == "metrics.json":
            write_json(scratch / name, without_folders(read_json(path)))
        elif path.name == "stage.json":
            write_json(scratch / name, {key: value for key, value in read_json(path).items() if key in _SUMMARY})
    return {name: scratch / name if (scratch / name).exists() else path for name, path in files.items()}


def _names(run: Run, *, with_text: bool) -> list[str]:
    names = ["run.json", "config.yaml"]
    if (run.folder / "start" / "roles.json").exists():
        roles = read_json(run.folder / "start" / "roles.json")
        names += ["start/roles.json", *(f"start/{role}.safetensors" for role in roles)]
    for stage in run.training_stages():
        if summary := run.finished(stage):
            own = ["stage.json", f"{summary['trains']}.safetensors", "log.jsonl", *["rollouts.jsonl"] * with_text]
            names += [f"stages/{stage}/{name}" for name in own]
    return [*names, "stages/eval/stage.json", *FILES] if with_text else names
