"""`run=DIR`: the saved config as Hydra's starting point, and the weights that go with it."""

import shutil
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hydra.core.config_store import ConfigStore

from imrag.errors import ConfigError, DamagedError, RunError
from imrag.runtime import progress
from imrag.runtime.addresses import is_served
from imrag.runtime.files import atomic, digest, read_record, write_json
from imrag.runtime.hub import run_folder
from imrag.runtime.runs import Config, Run, cure_for, is_local_path

from .components import components_in
from .overrides import literal, slug
from .parts import GROUPS, Parts

AGENT_GROUPS = ("agent", "questioner", "answerer", "retriever", "refiner")


@dataclass(frozen=True, kw_only=True)
class SavedWeights:
    role: str
    path: Path
    key: str
    family: str


def register(path: str, *, trust: bool, agent_only: bool = False) -> str:
    """Offer a run to Hydra as an option of the group `saved`, and return the option's name.

    Each of its components becomes an option of that component's group. So `refiner=none` replaces the saved Refiner,
    `agent.max_rounds=2` changes one saved value, and sweeps and `--cfg job` work as usual. A new training takes
    the agent only: its data, rewards and stages are its own recipe's.
    """
    run = Run(run_folder(path))
    if run.command() != "train":
        raise RunError(f"{run.folder} is an evaluation, not a trained run")
    config = _with_literal_paths(run.config(trust=trust))
    if missing := [key for key in (*GROUPS, "seed") if key not in config]:
        raise RunError(f"{run.folder / 'config.yaml'} is damaged: it has no '{missing[0]}'")
    name = f"{slug(run.folder.resolve().name)}_{digest(path)[:6]}"
    store = ConfigStore.instance()
    groups = AGENT_GROUPS if agent_only else GROUPS
    for group in groups:
        store.store(group=group, name=name, node=config[group])
    defaults = [{f"override /{group}": name} for group in groups]
    node: Config = {"defaults": defaults, "run": literal(path)}
    node |= {} if agent_only else {key: config.get(key) for key in ("seed", "index", "precision", "encoding")}
    store.store(group="saved", name=name, node=node, package="_global_")
    return name


def _with_literal_paths(node: Any) -> Any:
    if isinstance(node, dict):
        return {key: _with_literal_paths(value) for key, value in node.items()}
    if isinstance(node, list):
        return list(map(_with_literal_paths, node))
    return literal(node) if is_local_path(node) else node


def trained_weights(config: Config, skipped: Collection[str] = ()) -> list[SavedWeights]:
    """Returns the latest weights as of `checkpoint`, less the stages `skipped`, for the roles that the agent uses."""
    checkpoint = config["checkpoint"]
    if config["run"] is None:
        if checkpoint is not None:
            raise ConfigError("checkpoint needs run=DIR")
        return []
    run = Run(run_folder(config["run"]))
    saved = run.config(trust=True)
    latest = {trained.role: trained for trained in _start_of(run)}
    for name in _stages_until(run, checkpoint):
        summary = run.finished(name) or {}
        role = summary["trains"]
        if name not in skipped:
            path, key = run.stage(name) / f"{role}.safetensors", summary["key"]
            latest[role] = SavedWeights(role=role, path=path, key=key, family=summary.get("family", key))
    chosen = []
    for role, node in Parts(config).roles().items():
        if role not in latest:
            continue
        now, then = _holder(node), _holder(saved["refiner"].get(role, {}) if role == "reader" else saved[role])
        if "model" not in now or is_served(now) or (role == "refiner" and now["_target_"] != then["_target_"]):
            continue
        if _same_model(now["model"], then.get("model")) and now.get("lora_rank") == then.get("lora_rank"):
            chosen.append(latest[role])
        else:
            progress.warn(f"the {role}'s model is not the one that {run.folder} trained, so it runs untrained")
    return chosen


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
