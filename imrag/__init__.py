"""Train and benchmark agents that answer multi-hop questions by searching in several rounds."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from imrag.runtime.version import __version__ as __version__

if TYPE_CHECKING:
    from imrag.assistant.building import load
    from imrag.environment import Environment
    from imrag.evaluation.running import evaluate
    from imrag.training.api import train
    from imrag.training.grpo import GRPO
    from imrag.training.ppo import PPO
    from imrag.training.supervised.warm_up import WarmUp

__all__ = ["GRPO", "PPO", "Environment", "WarmUp", "evaluate", "load", "train"]

_MODULES = {
    "GRPO": "training.grpo",
    "PPO": "training.ppo",
    "Environment": "environment",
    "WarmUp": "training.supervised.warm_up",
    "evaluate": "evaluation.running",
    "load": "assistant.building",
    "train": "training.api",
}


def __getattr__(name: str) -> Any:
    """Imports on first use, so that `imrag --help` and `imrag score` do not wait for torch."""
    if name not in _MODULES:
        raise AttributeError(f"module 'imrag' has no attribute '{name}'")
    return getattr(import_module(f"imrag.{_MODULES[name]}"), name)
