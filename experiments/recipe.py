"""Runs a recipe's stages into a run folder: skipping, resuming, and reusing what another run finished."""

import gc
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic import NonNegativeInt

from imrag import __version__, progress
from imrag.addresses import without_transport
from imrag.errors import ConfigError, RunError
from imrag.evaluation.results import FILES
from imrag.files import atomic, digest, link_tree, read_json, write_json
from imrag.models.identity import identity
from imrag.runs import INCIDENTAL_KEYS, Config, Job, Run, flatten, in_order

from .components import checked, target_of
from .parts import Parts, local_models
from .saved_runs import Trained, keep_start, load_weights
from .stage import Stage


@dataclass(frozen=True, kw_only=True)
class Step:
    name: str
    stage: Stage
    key: str
    """Names everything that the stage's result depends on."""
    family: str
    """The same without any seed, so that a report can tell which runs are seeds of one system."""

    @property
    def product(self) -> str | None:
        """What later stages may build on: a role's weights, or the files of a stage that `makes` something."""
        return self.stage.trains or getattr(self.stage, "makes", None)


def run_recipe(command: str, config: Config, start: list[Trained], job: Job | None = None) -> Run:
    run = Run(Path(config["out"]).expanduser())
    if int(os.environ.get("WORLD_SIZE", "1")) > 1:
        raise ConfigError("imrag runs in one process; launch it without accelerate launch or torchrun")
    checked("seed", config["seed"], NonNegativeInt)
    _check_folder(run, command, config)
    parts = Parts(config)
    parts.check()
    parts.get("data")
    steps = _plan(parts, start)
    load_weights(parts, start)
    with _locked(run):
        _check_folder(run, command, config)
        if not run.exists:
            if command == "train":
                keep_start(run, start)
            run.create(command, config, [step.name for step in steps if step.stage.trains], job)
        for step in steps:
            _finish(step, parts, run, in_sweep=job is not None)
            # Trainers hold their optimiser in a reference cycle, and the next stage needs the memory.
            gc.collect()
            if step.stage.trains:
                role = step.stage.trains
                parts.trained_part(role).model.load(run.stage(step.name) / f"{role}.safetensors")
            elif step.product:
                parts.provide(step.product, run.stage(step.name))
        for name in FILES if run.finished("eval") else ():
            with atomic(run.folder / name) as temporary:
                shutil.copyfile(run.stage("eval") / name, temporary)
    return run


def _check_folder(run: Run, command: str, config: Config) -> None:
    if run.folder.exists() and not run.folder.is_dir():
        raise RunError(f"out={run.folder} is a file, not a folder")
    if not run.exists:
        # Our lock without run.json marks a run that was killed as it began.
        theirs = [name for name in ("config.yaml", "stages", "start", *FILES) if (run.folder / name).exists()]
        if theirs and not (run.folder / ".lock").exists():
            raise RunError(f"out={run.folder} holds {theirs[0]} but is not a run; choose another folder")
        return
    if run.command() != command:
        raise RunError(f"out={run.folder} was made by `imrag {run.command()}`; choose another folder")
    old, new = (dict(flatten(without_transport(side))) for side in (run.config(trust=True), config))
    changes = [
        f"{key} ({old.get(key, 'unset')} -> {new.get(key, 'unset')})"
        for key in dict.fromkeys([*old, *new])
        if key not in INCIDENTAL_KEYS and old.get(key) != new.get(key)
    ]
    if changes:
        raise RunError(
            f"out={run.folder} holds a run with other settings: {', '.join(changes)}. "
            "Choose another folder; finished stages are reused"
        )


@contextmanager
def _locked(run: Run) -> Iterator[None]:
    run.folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(run.folder / ".lock")
    try:
        lock.acquire(timeout=0)
    except Timeout as error:
        raise RunError(f"out={run.folder} is in use by another process") from error
    try:
        yield
    finally:
        lock.release()


def _plan(parts: Parts, start: list[Trained]) -> list[Step]:
    """Every enabled stage is prepared now, so that a mistake in the last one does not surface after an hour."""
    stages = {}
    for name in in_order(parts.config["stages"]):
        node = parts.config["stages"][name]
        target_of(f"stages.{name}", node)
        if checked(f"stages.{name}.enabled", node.get("enabled", True), bool):
            settings = {key: value for key, value in node.items() if key != "enabled"}
            stages[name] = settings, parts.build(f"stages.{name}", settings)
    steps = []
    latest: dict[str, Step | Trained] = {trained.role: trained for trained in start}
    for name, (settings, stage) in stages.items():
        inputs = stage.prepare(parts)
        if inputs is None:
            progress.note(f"{name}: nothing to train for this agent")
            continue
        inputs = without_transport(inputs)
        models = {key: identity(name) for key, name in local_models(inputs).items()}
        # A stage depends on the weights of the roles that it uses, and on no others.
        upstream = {role: step for role, step in latest.items() if inputs.get(role) or role == stage.trains}
        key = digest([__version__, {r: step.key for r, step in upstream.items()}, settings, inputs, models, parts.seed])
        family = digest([{r: step.family for r, step in upstream.items()}, settings | {"seed": None}, inputs, models])
        steps.append(Step(name=name, stage=stage, key=key, family=family))
        if product := steps[-1].product:
            latest[product] = steps[-1]
            if not stage.trains:
                # Its folder takes this place once the stage has finished.
                parts.provide(product, None)
    return steps


def _finish(step: Step, parts: Parts, run: Run, *, in_sweep: bool) -> None:
    folder, cached = run.stage(step.name), parts.cache / "stages" / step.key
    if summary := run.finished(step.name):
        _check_key(summary, step, folder)
        progress.note(f"{step.name}: already finished")
    elif step.product and cached.is_dir():
        link_tree(cached, folder)
        progress.note(f"{step.name}: reused from {cached}")
    elif in_sweep and (twin := _finished_by_a_sibling(step, run)):
        link_tree(twin, folder)
        progress.note(f"{step.name}: reused from {twin}")
    else:
        _execute(step, parts, folder)
    shutil.rmtree(_unfinished(folder), ignore_errors=True)
    if step.product and not cached.exists():
        # A parallel job may publish the same stage first, and the run is whole without the cache.
        with suppress(OSError):
            link_tree(folder, cached)


def _finished_by_a_sibling(step: Step, run: Run) -> Path | None:
    """A sweep shares evaluations too. In the cache, one would outlive an edit to the user's own agent."""
    for sibling in map(Run, sorted(run.folder.parent.iterdir())):
        with suppress(RunError, OSError):
            if sibling.job() and (sibling.finished(step.name) or {}).get("key") == step.key:
                return sibling.stage(step.name)
    return None


def _unfinished(folder: Path) -> Path:
    return folder.with_name(f"{folder.name}.unfinished")


def _check_key(summary: dict[str, Any], step: Step, folder: Path) -> None:
    if summary.get("key") != step.key:
        raise RunError(
            f"{folder} was made with other data, models or imrag version than this command finds; choose another out"
        )


def _execute(step: Step, parts: Parts, folder: Path) -> None:
    unfinished = _unfinished(folder)
    ledger, out = unfinished / "stage.json", unfinished / "out"
    resumed = ledger.exists()
    before: dict[str, Any] = read_json(ledger) if resumed else {"key": step.key, "minutes": 0.0}
    _check_key(before, step, unfinished)
    write_json(ledger, before)
    out.mkdir(exist_ok=True)
    # A kill in the middle of a write leaves its temporary file behind.
    for litter in out.glob(".*.tmp"):
        litter.unlink()
    progress.note(f"{step.name}: {'resuming' if resumed else 'starting'}")
    started = time.monotonic()
    try:
        summary = step.stage.run(parts, out, unfinished / "work")
    finally:
        spent = before | {"minutes": before["minutes"] + (time.monotonic() - started) / 60}
        write_json(ledger, spent)
    if role := step.stage.trains:
        parts.trained_part(role).model.save(out / f"{role}.safetensors")
    write_json(out / "stage.json", spent | {"family": step.family, "trains": step.stage.trains} | summary)
    out.rename(folder)
    progress.note(f"{step.name}: finished in {spent['minutes']:.1f} minutes")
