"""Runs a recipe's stages into a run folder."""

import gc
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import NonNegativeInt

from imrag.errors import RunError
from imrag.evaluation.results import FILES
from imrag.loading.components import checked, local_models, target_of, with_defaults
from imrag.loading.parts import Parts, inner_roles
from imrag.loading.saved_runs import SavedWeights, keep_start, load_weights
from imrag.models.identity import identity
from imrag.runtime import progress, ranks, trackers
from imrag.runtime.addresses import without_transport
from imrag.runtime.extras import require
from imrag.runtime.files import atomic, digest
from imrag.runtime.runs import INCIDENTAL_KEYS, Config, Job, Run, flatten

from .order import in_order
from .steps import Step, finish, with_saved_key
from .summary import track_evaluation
from .user_code import code_hashes

# Part of every stage's key. Raise it only when a stage gives other results from the same settings.
_REVISION = 2


def run_recipe(command: str, config: Config, start: list[SavedWeights], job: Job | None = None) -> Run:
    """Under `accelerate launch` every rank runs this, and the first keeps the run folder."""
    run = Run(Path(config["out"]).expanduser())
    checked("seed", config["seed"], NonNegativeInt)
    if tracker := checked("tracker", config.get("tracker"), trackers.Name):
        require(tracker, extra=tracker)
    _check_folder(run, command, config)
    parts = Parts(config)
    parts.validate()
    # A bad data file should fail before any model loads.
    _ = parts.data
    steps = _plan(parts, start)
    if run.keeps_stage_keys():
        steps = [with_saved_key(step, run) for step in steps]
    load_weights(parts, start)
    ranks.barrier()
    with _locked(run) if ranks.is_main() else nullcontext():
        if ranks.is_main():
            _check_folder(run, command, config)
            if command == "train" and not (run.exists and (run.folder / "start" / "roles.json").exists()):
                keep_start(run, start)
            if not run.exists:
                run.create(command, config, [step.name for step in steps if step.stage.trains], job)
        with trackers.tracking(tracker, run.folder, config):
            for step in steps:
                _run_step(step, parts, run, in_sweep=job is not None, tracked=tracker is not None)
        for name in FILES if ranks.is_main() and run.finished("eval") else ():
            if name != "predictions.jsonl" or (run.stage("eval") / name).exists():
                with atomic(run.folder / name) as temporary:
                    shutil.copyfile(run.stage("eval") / name, temporary)
    return run


def _run_step(step: Step, parts: Parts, run: Run, *, in_sweep: bool, tracked: bool) -> None:
    folder, is_new = run.stage(step.name), not run.finished(step.name)
    trackers.begin_stage(step.name)
    finish(step, parts, run, in_sweep=in_sweep)
    if tracked and is_new and ranks.is_main() and (folder / "metrics.json").exists():
        track_evaluation(folder)
    # Trainers hold their optimiser in a reference cycle, and the next stage needs the memory.
    gc.collect()
    if role := step.stage.trains:
        parts.weights(role).load(folder / f"{role}.safetensors")
    elif step.product:
        parts.products[step.product] = folder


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
    old, new = (dict(flatten(without_transport(side))) for side in (with_defaults(run.config(trust=True)), config))
    changes = [
        f"{key} ({old.get(key, 'unset')} -> {new.get(key, 'unset')})"
        for key in dict.fromkeys([*old, *new])
        # An order that changes a stage's result changes its hash too.
        if key not in INCIDENTAL_KEYS and not re.match(r"stages\.[^.]+\.after\b", key) and old.get(key) != new.get(key)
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


def _plan(parts: Parts, start: list[SavedWeights]) -> list[Step]:
    """Every enabled stage is prepared now, so that a mistake in the last one does not surface after an hour."""
    stages = {}
    for name in in_order(parts.config["stages"]):
        node = parts.config["stages"][name]
        target_of(f"stages.{name}", node)
        if checked(f"stages.{name}.enabled", node.get("enabled", True), bool):
            settings = {key: value for key, value in node.items() if key not in ("enabled", "after")}
            stages[name] = settings, parts.build(f"stages.{name}", settings)
    steps = []
    latest: dict[str, Step | SavedWeights] = {trained.role: trained for trained in start}
    for name, (settings, stage) in stages.items():
        inputs = stage.prepare(parts)
        if inputs is None:
            progress.note(f"{name}: nothing to train for this agent")
            continue
        inputs = without_transport(inputs)
        if parts.config["dtype"] != "auto":
            inputs["dtype"] = parts.config["dtype"]
        if precision := parts.config.get("precision"):
            inputs["precision"] = precision
        if code := code_hashes([settings, inputs]):
            inputs["code"] = code
        models = {key: identity(name) for key, name in local_models(inputs).items()}
        # A stage depends on the weights of the roles that it uses, and on no others.
        used = {*filter(inputs.get, latest), stage.trains, *inner_roles(inputs)}
        upstream = {role: step for role, step in latest.items() if role in used}
        key = digest([_REVISION, {r: step.key for r, step in upstream.items()}, settings, inputs, models, parts.seed])
        family = digest([{r: step.family for r, step in upstream.items()}, settings | {"seed": None}, inputs, models])
        steps.append(Step(name=name, stage=stage, key=key, family=family))
        if product := steps[-1].product:
            latest[product] = steps[-1]
            if not stage.trains:
                # Its folder takes this place once the stage has finished.
                parts.products[product] = None
    return steps
