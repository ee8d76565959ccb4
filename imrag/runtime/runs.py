"""A run folder: its format, its stages, and the safe reading of its config."""

import re
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any

import yaml

from imrag import migrations
from imrag.errors import DamagedError, RunError, first_line
from imrag.runtime.addresses import host_of, is_loopback
from imrag.runtime.files import read_record, write_json, write_text
from imrag.runtime.version import __version__

FORMAT = 1
# Where things are kept, and on what they run, is not part of an experiment.
INCIDENTAL_KEYS = (
    "out",
    "cache",
    "device",
    "gradient_checkpointing",
    "fsdp",
    "continuous_batching",
    "trust_run",
    "trust_remote_code",
    "tracker",
    "share_text",
)

Config = dict[str, Any]

_RESTORE = "Restore it from a copy, or run the command that made it with another out, which reuses finished stages"


def cure_for(path: Path) -> str:
    """Says what to do about a damaged file of a stage."""
    return f"Restore it from a copy, or delete {path.parent} and run the command that made it again"


def read_summary(folder: Path) -> dict[str, Any]:
    path = folder / "stage.json"
    summary = migrations.stage_summary(
        read_record(path, cure_for(path), key=str, minutes=int | float, trains=str | None)
    )
    if not isinstance(summary["checksums"], dict):
        raise DamagedError(f"{path} is damaged: its 'checksums' is of the wrong type", cure_for(path))
    return summary


def is_local_path(value: object) -> bool:
    """A saved config holds local paths in their absolute form. They are text, even with `${` in them."""
    return isinstance(value, str) and Path(value).is_absolute()


def flatten(node: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yields every leaf under its dotted key."""
    if isinstance(node, dict | list) and node:
        for key, value in node.items() if isinstance(node, dict) else enumerate(node):
            yield from flatten(value, f"{prefix}.{key}" if prefix else str(key))
    else:
        yield prefix, node


@cache
def own_targets() -> frozenset[str]:
    """Returns the components that the package's own configs name."""
    root = resources.files("imrag.conf")
    files = [file for entry in root.iterdir() for file in (entry.iterdir() if entry.is_dir() else [entry])]
    texts = (file.read_text(encoding="utf-8") for file in files if file.name.endswith(".yaml"))
    named = {target for text in texts for target in re.findall(r"_target_: (imrag[\w.]+)", text)}
    return migrations.TARGETS | named


@dataclass(frozen=True, kw_only=True)
class Job:
    """A run's place in a sweep."""

    number: int
    overrides: list[str]


@dataclass(frozen=True)
class Run:
    folder: Path

    @property
    def exists(self) -> bool:
        return (self.folder / "run.json").is_file()

    def create(self, command: str, config: Config, training_stages: list[str], job: Job | None = None) -> None:
        # run.json comes last: until it is there, the folder is not a run.
        write_text(self.folder / "config.yaml", yaml.safe_dump(config, sort_keys=False, allow_unicode=True))
        header = {"format": FORMAT, "command": command, "imrag": __version__, "training_stages": training_stages}
        write_json(self.folder / "run.json", header | ({} if job is None else {"job": asdict(job)}))

    def job(self) -> Job | None:
        job = self._header().get("job")
        try:
            return None if job is None else Job(number=int(job["number"]), overrides=list(map(str, job["overrides"])))
        except (KeyError, TypeError, ValueError) as error:
            fault = f"{self.folder / 'run.json'} is damaged: 'job' needs 'number' and 'overrides'"
            raise DamagedError(fault, _RESTORE) from error

    def training_stages(self) -> list[str]:
        """Lists them in order, finished or not."""
        return list(map(str, self._header()["training_stages"]))

    def keeps_stage_keys(self) -> bool:
        """Whether its stages' keys cannot be computed again, and stand as they were saved."""
        return self.exists and bool(self._header()["keeps_stage_keys"])

    def command(self) -> str:
        """Returns the command that made the folder."""
        return str(self._header()["command"])

    def _header(self) -> dict[str, Any]:
        if not self.exists:
            raise RunError(f"{self.folder} is not a run folder: it has no run.json")
        path = self.folder / "run.json"
        if (version := read_record(path, _RESTORE, format=object)["format"]) != FORMAT:
            raise RunError(f"{self.folder} has run format {version}, and imrag {__version__} reads {FORMAT}; upgrade")
        return migrations.run_header(read_record(path, _RESTORE, command=str, training_stages=list))

    def config(self, *, trust: bool) -> Config:
        """Unless trusted, a config may name only our components, so that a stranger's run cannot run code."""
        self.command()
        path = self.folder / "config.yaml"
        try:
            config = yaml.safe_load(path.read_bytes())
        except (OSError, yaml.YAMLError) as error:
            raise RunError(f"{path} is missing or damaged: {first_line(error)}") from error
        if not isinstance(config, dict) or not isinstance(config.get("stages"), dict):
            raise RunError(f"{path} is damaged: it has no 'stages'")
        config = migrations.run_config(config)
        for key, value in () if trust else flatten(config):
            foreign = key.endswith("_target_") and value is not None and str(value) not in own_targets()
            # These three keys are never taken from a saved config.
            is_text = key in ("out", "cache", "run") or is_local_path(value)
            if foreign or ("${" in str(value) and not is_text):
                raise RunError(
                    f"{path}: {key} is '{value}', which is not part of imrag and could run code; "
                    "if you trust this run, add trust_run=true"
                )
            if key.endswith(".url") and value and not is_loopback(host_of(str(value))):
                raise RunError(
                    f"{path}: {key} is '{value}', which would be sent your questions and your key; "
                    "if you trust this run, add trust_run=true"
                )
        return config

    def stage(self, name: str) -> Path:
        return self.folder / "stages" / name

    def unfinished(self, name: str) -> Path:
        return self.stage(f"{name}.unfinished")

    def finished(self, name: str) -> dict[str, Any] | None:
        """Returns a finished stage's summary."""
        return read_summary(self.stage(name)) if (self.stage(name) / "stage.json").exists() else None
