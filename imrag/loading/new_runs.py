"""Keeps a training that Python began as a run folder, which the commands open like any other."""

import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from imrag.errors import RunError
from imrag.loading.parts import Parts
from imrag.loading.saved_runs import keep_start, trained_weights
from imrag.reasoner.questioner import Questioner
from imrag.retrieval.search_loop import SearchLoop
from imrag.runtime.files import checksums, write_json
from imrag.runtime.runs import Config, Run


@dataclass
class StageFolders:
    out: Path
    work: Path
    summary: dict[str, Any] = field(default_factory=dict)


@contextmanager
def saving_run(
    folder: Path, name: str, policy: Questioner, loop: SearchLoop, parts: Parts | None, settings: Config
) -> Iterator[StageFolders]:
    """Yields the folders of a stage that trains `policy`. The run resumes only under the same `settings`."""
    run, config = Run(folder), _config(policy, loop, parts) | {"stages": {name: settings}}
    if name == "ppo":
        config["algorithm"] = settings["algorithm"]
    if run.exists and (run.finished(name) or run.config(trust=True)["stages"] != config["stages"]):
        raise RunError(f"out={folder} holds a finished run, or one with other settings; choose another folder")
    if not run.exists:
        if folder.exists() and (folder.is_file() or any(folder.iterdir())):
            raise RunError(f"out={folder} exists already; choose a new or empty folder")
        _keep_other_roles(run, parts)
        run.create("train", config, [name])
    stage, started = StageFolders(run.unfinished(name) / "out", run.unfinished(name) / "work"), time.monotonic()
    stage.out.mkdir(parents=True, exist_ok=True)
    yield stage
    files = checksums(stage.out, without="stage.json")
    policy.language_model.save(stage.out / "questioner.safetensors")
    record = {"key": uuid.uuid4().hex, "minutes": (time.monotonic() - started) / 60, "trains": "questioner"}
    write_json(stage.out / "stage.json", record | stage.summary | {"checksums": files})
    stage.out.rename(run.stage(name))
    shutil.rmtree(run.unfinished(name))


def node_of(component: Any) -> Config:
    """Returns the config that builds a dataclass again."""
    kind = type(component)
    values = {each.name: getattr(component, each.name) for each in fields(component) if each.init}
    return {"_target_": f"{kind.__module__}.{kind.__qualname__}"} | {k: v for k, v in values.items() if k != "models"}


def _config(policy: Questioner, loop: SearchLoop, parts: Parts | None) -> Config:
    config = {} if parts is None else parts.config
    rules = {key: getattr(loop, key) for key in config.get("agent", ()) if isinstance(getattr(loop, key, None), int)}
    return config | {"questioner": node_of(policy), "agent": config.get("agent", {}) | rules}


def _keep_other_roles(run: Run, parts: Parts | None) -> None:
    if parts is not None:
        keep_start(run, trained_weights(parts.config))
