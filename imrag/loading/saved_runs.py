"""Opens a saved run: its config, and the weights that go with it."""

import os
import shutil
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Any

import yaml

from imrag.errors import ConfigError, DamagedError, RunError
from imrag.loading.components import components_in, resolve_paths, with_defaults
from imrag.loading.parts import GROUPS, Parts, inner_roles
from imrag.runtime import progress
from imrag.runtime.addresses import is_served
from imrag.runtime.files import atomic, read_record, write_json
from imrag.runtime.hub import run_folder
from imrag.runtime.runs import Config, Run, cure_for

AGENT_GROUPS = ("agent", "questioner", "answerer", "retriever", "refiner")
CARRIED_KEYS = ("seed", "index", "precision", "encoding")
Location = str | os.PathLike[str]
Settings = Mapping[str, Any]


@dataclass(frozen=True, kw_only=True)
class SavedWeights:
    role: str
    path: Path
    key: str
    family: str


def saved_config(path: str, *, trust: bool) -> Config:
    run = Run(run_folder(path))
    if run.command() != "train":
        raise RunError(f"{run.folder} is an evaluation, not a trained run")
    config = run.config(trust=trust)
    if missing := [key for key in (*GROUPS, "seed") if key not in config]:
        raise RunError(f"{run.folder / 'config.yaml'} is damaged: it has no '{missing[0]}'")
    # The stages have run, and filling in their defaults would import every trainer.
    return dict(with_defaults({key: value for key, value in config.items() if key != "stages"}))


def open_run(run: Location, *, train: Any, eval: Any, index: Any, checkpoint: str | None, settings: Settings) -> Parts:
    """Returns a run's parts with their weights, without Hydra. `settings` has dotted keys."""
    saved = saved_config(os.fspath(run), trust=bool(settings.get("trust_run")))
    config: Config = incidental_defaults() | {key: saved.get(key) for key in (*GROUPS, *CARRIED_KEYS)}
    config |= {"run": os.fspath(run), "checkpoint": checkpoint, "stages": {}}
    if train is not None or eval is not None:
        files = [train] if isinstance(train, str | os.PathLike) else train
        own = {"train": files and list(map(os.fspath, files)), "eval": eval and os.fspath(eval), "eval_share": 0.2}
        loader = with_defaults({"_target_": "imrag.index.questions.load"})
        config["data"] = (config["data"] if config["data"]["_target_"] == loader["_target_"] else loader) | own
    if index is not None:
        config["index"] = os.fspath(index)
    for key, value in settings.items():
        *path, name = key.split(".")
        node: Any = config
        for step in path:
            node = node.get(step) if isinstance(node, dict) else None
        if not isinstance(node, dict) or name not in node:
            raise ConfigError(f"unknown key {key}")
        node[name] = value
    resolve_paths(config)
    parts = Parts(config)
    parts.validate()
    load_weights(parts, trained_weights(config))
    return parts


def incidental_defaults() -> Config:
    """Where and on what a run computes is never taken from a saved config."""
    common = yaml.safe_load((resources.files("imrag.conf") / "common.yaml").read_text("utf-8"))
    del common["hydra"]
    return dict(common) | {"cache": default_cache(), "trust_run": False}


def default_cache() -> str:
    return os.environ.get("IMRAG_CACHE", "~/.cache/imrag")


def trained_weights(config: Config, skipped: Collection[str] = ()) -> list[SavedWeights]:
    """Returns the latest weights as of `checkpoint`, less the stages `skipped`, for the roles that the agent uses."""
    checkpoint = config["checkpoint"]
    if config["run"] is None:
        if checkpoint is not None:
            raise ConfigError("checkpoint needs run=DIR")
        return []
    run = Run(run_folder(config["run"]))
    checkpoint = checkpoint or conclusion_of(config["run"]).get("checkpoint")
    saved = run.config(trust=True)
    latest = {trained.role: trained for trained in _start_of(run)}
    for name in _stages_until(run, checkpoint):
        summary = run.finished(name) or {}
        role = summary["trains"]
        if name not in skipped:
            path, key = run.stage(name) / f"{role}.safetensors", summary["key"]
            latest[role] = SavedWeights(role=role, path=path, key=key, family=summary["family"])
    chosen = []
    for role, node in Parts(config).roles().items():
        if role not in latest:
            continue
        now, then = _holder(node), _holder((saved | inner_roles(saved)).get(role, {}))
        if "model" not in now or is_served(now) or (role == "refiner" and now["_target_"] != then["_target_"]):
            continue
        if _same_model(now["model"], then.get("model")) and now.get("lora_rank") == then.get("lora_rank"):
            chosen.append(latest[role])
        else:
            progress.warn(f"the {role}'s model is not the one that {run.folder} trained, so it runs untrained")
    return chosen


def conclusion_of(run: str) -> Config:
    """Returns the `checkpoint` that experiment=own_documents kept, and the check's `weights` that it fitted."""
    return Run(run_folder(run)).finished("conclusion") or {}


def _same_model(now: str, then: object) -> bool:
    """On another machine, a model is in another folder. A pushed run names a local one as `./NAME`."""
    if now == then or not isinstance(then, str):
        return now == then
    if Path(then).is_dir():
        return Path(now).resolve() == Path(then).resolve()
    return Path(then).is_absolute() or then.startswith("./") or Path(now).name == Path(then).name


def load_weights(parts: Parts, weights: Sequence[SavedWeights]) -> None:
    for trained in weights:
        parts.weights(trained.role).load(trained.path)


def keep_start(run: Run, start: Sequence[SavedWeights]) -> None:
    """A run that goes on from another keeps what it began with, so that its folder stands alone."""
    for trained in start:
        with atomic(run.folder / "start" / f"{trained.role}.safetensors") as temporary:
            shutil.copyfile(trained.path, temporary)
    if start:
        write_json(run.folder / "start" / "roles.json", {t.role: {"key": t.key, "family": t.family} for t in start})


def _start_of(run: Run) -> list[SavedWeights]:
    path = run.folder / "start" / "roles.json"
    roles = read_record(path, cure_for(path)) if path.parent.exists() else {}
    try:
        return [SavedWeights(role=role, path=path.with_name(f"{role}.safetensors"), **n) for role, n in roles.items()]
    except TypeError as error:
        raise DamagedError(f"{path} is damaged: each role needs 'key' and 'family'", cure_for(path)) from error


def skipped_stages(stages: Config) -> list[str]:
    """Returns the training stages that an ablation turns off. Any other change to training is an error."""
    stages = {name: node for name, node in stages.items() if name != "eval"}
    for name, node in stages.items():
        # PPO's weights hold the warm-up's.
        if node != {"enabled": False} or (name == "warmup" and "ppo" not in stages):
            raise ConfigError(f"this changes stages.{name}, which only training anew can show; use `imrag train`")
    return list(stages)


def _holder(node: Config) -> Config:
    """Returns the node of `Parts.trained_part`."""
    return next((inner for _, inner in components_in("", node) if "steps" not in inner), {})


def _stages_until(run: Run, checkpoint: str | None) -> list[str]:
    trained = [name for name in run.training_stages() if run.finished(name)]
    choices = ", ".join(["untrained", *trained])
    if checkpoint is None:
        if trained != run.training_stages():
            raise RunError(f"{run.folder} has not finished training; resume it, or set checkpoint to one of: {choices}")
        return trained
    if checkpoint != "untrained" and checkpoint not in trained:
        raise ConfigError(f"checkpoint={checkpoint}: {run.folder} has {choices}")
    return [] if checkpoint == "untrained" else trained[: trained.index(checkpoint) + 1]
