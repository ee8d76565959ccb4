"""`imrag eval run=DIR`: the saved config as Hydra's starting point, and the weights that go with it."""

from collections.abc import Collection
from pathlib import Path

from hydra.core.config_store import ConfigStore

from imrag import progress
from imrag.errors import ConfigError, RunError
from imrag.files import digest
from imrag.runs import Config, Run

from .overrides import slug
from .parts import GROUPS, Parts, components_in
from .recipe import Trained


def register(path: str, *, trust: bool) -> str:
    """Offer a run to Hydra as an option of the group `saved`, and return the option's name.

    Each of its components becomes an option of that component's group. So `refiner=none` replaces the saved Refiner,
    `agent.max_rounds=2` changes one saved value, and sweeps and `--cfg job` work as usual.
    """
    run = Run(Path(path).expanduser())
    if run.command() != "train":
        raise RunError(f"{run.folder} is an evaluation, not a trained run")
    config = run.config(trust=trust)
    if missing := [key for key in (*GROUPS, "seed") if key not in config]:
        raise RunError(f"{run.folder / 'config.yaml'} is damaged: it has no '{missing[0]}'")
    name = f"{slug(run.folder.resolve().name)}_{digest(path)[:6]}"
    store = ConfigStore.instance()
    for group in GROUPS:
        store.store(group=group, name=name, node=config[group])
    defaults = [{f"override /{group}": name} for group in GROUPS]
    node = {"defaults": defaults, "run": path, "seed": config["seed"], "index": config.get("index")}
    store.store(group="saved", name=name, node=node, package="_global_")
    return name


def trained_weights(config: Config, skipped: Collection[str] = ()) -> list[Trained]:
    """The latest weights as of `checkpoint`, less the stages `skipped`, for the roles that the agent uses."""
    checkpoint = config["checkpoint"]
    if config["run"] is None:
        if checkpoint is not None:
            raise ConfigError("checkpoint needs run=DIR")
        return []
    run = Run(Path(config["run"]).expanduser())
    saved = run.config(trust=True)
    latest: dict[str, Trained] = {}
    for name in _stages_until(run, checkpoint):
        summary = run.finished(name) or {}
        role = summary["trains"]
        if name not in skipped:
            path, key = run.stage(name) / f"{role}.safetensors", summary["key"]
            latest[role] = Trained(role=role, path=path, key=key, family=summary.get("family", key))
    chosen = []
    for role in Parts(config).takes("agent"):
        if role not in latest:
            continue
        now, then = _holder(config[role]), _holder(saved[role])
        if "model" not in now or (role == "refiner" and now["_target_"] != then["_target_"]):
            continue
        if all(now.get(key) == then.get(key) for key in ("model", "lora_rank")):
            chosen.append(latest[role])
        else:
            progress.warn(f"the {role}'s model is not the one that {run.folder} trained, so it runs untrained")
    return chosen


def skipped_stages(config: Config) -> list[str]:
    """The training stages that an ablation turns off. Whatever else it asks of training, an evaluation cannot do."""
    stages = {name: node for name, node in config["stages"].items() if name != "eval"}
    for name, node in stages.items():
        # PPO's weights hold the warm-up's.
        if node != {"enabled": False} or (name == "warmup" and "ppo" not in stages):
            raise ConfigError(f"this changes stages.{name}, which only training anew can show; use `imrag train`")
    return list(stages)


def _holder(node: Config) -> Config:
    """The node of `Parts.trained_part`."""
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
