"""`imrag prefetch` downloads a recipe's models and data."""

from collections.abc import Sequence
from pathlib import Path

from omegaconf import DictConfig

from imrag.loading.components import local_models
from imrag.loading.compose import resolved
from imrag.loading.parts import Parts
from imrag.models.identity import download
from imrag.runtime import progress
from imrag.runtime.runs import flatten

from ..runner.launch import launch


def main(arguments: Sequence[str]) -> None:
    launch("prefetch", _prefetch, arguments)


def _prefetch(composed: DictConfig) -> None:
    parts = Parts(resolved(composed))
    parts.validate()
    config = parts.config
    stages = {name: node for name, node in config["stages"].items() if node.get("enabled", True)}
    used = {group: config[group] for group in ("agent", "check", *parts.takes("agent"), *parts.takes("reward"))}
    used |= {"reward": {name: node for name, (_, node) in parts.reward_terms().items()}, "stages": stages}
    teachers = [name for key, name in flatten(stages) if key.endswith(".teacher") and name]
    # First, since a mistyped path should not wait for gigabytes.
    progress.note(f"{len(parts.data.everything):,} questions")
    for name in dict.fromkeys([*local_models(used).values(), *teachers]):
        if not Path(name).is_dir():
            progress.note(f"{name}: {download(name)}")
    if not parts.searches_a_server:
        progress.note(f"{len(parts.corpus.passages):,} passages in {parts.cache}")
    print("Ready. With the same HF_HOME and cache, these overrides need no network.")
