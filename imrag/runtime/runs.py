"""A run folder: its format, its stages, and the safe reading of its config."""

import re
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any

import yaml

from imrag.errors import RunError, first_line
from imrag.moved import with_first_paths
from imrag.runtime.addresses import host_of, is_loopback
from imrag.runtime.files import read_json, write_json, write_text
from imrag.runtime.version import __version__

FORMAT = 1
# Where things are kept, and on what they run, is not part of an experiment.
INCIDENTAL_KEYS = ("out", "cache", "device", "gradient_checkpointing", "fsdp", "trust_run", "trust_remote_code")

Config = dict[str, Any]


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
    return frozenset({*named, *map(with_first_paths, named)})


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
        self.command()
        job = read_json(self.folder / "run.json").get("job")
        try:
            return None if job is None else Job(number=int(job["number"]), overrides=list(map(str, job["overrides"])))
        except (KeyError, TypeError, ValueError) as error:
            raise RunError(f"{self.folder / 'run.json'} is damaged: 'job' needs 'number' and 'overrides'") from error

    def training_stages(self) -> list[str]:
        """Lists them in order, finished or not."""
        return list(read_json(self.folder / "run.json")["training_stages"])

    def command(self) -> str:
        """Returns the command that made the folder."""
        if not self.exists:
            raise RunError(f"{self.folder} is not a run folder: it has no run.json")
        header = read_json(self.folder / "run.json")
        version = header.get("format") if isinstance(header, dict) else None
        if version != FORMAT:
            raise RunError(f"{self.folder} has run format {version}, and imrag {__version__} reads {FORMAT}; upgrade")
        return str(header.get("command"))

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
        for key, value in () if trust else flatten(config):
            foreign = key.endswith("_target_") and value is not None and str(value) not in own_targets()
            if foreign or "${" in str(value):
                raise RunError(
                    f"{path}: {key} is '{value}', which is not part of imrag and could run code; "
                    "if you trust this run, add trust_run=true"
                )
            if key.endswith(".url") and not is_loopback(host_of(str(value))):
                raise RunError(
                    f"{path}: {key} is '{value}', which would be sent your questions and your key; "
                    "if you trust this run, add trust_run=true"
                )
        return config

    def stage(self, name: str) -> Path:
        return self.folder / "stages" / name

    def finished(self, name: str) -> dict[str, Any] | None:
        """Returns a finished stage's summary."""
        path = self.stage(name) / "stage.json"
        return dict(read_json(path)) if path.exists() else None
