"""Train and benchmark agents that answer multi-hop questions by searching in several rounds."""

from collections.abc import Sequence
from importlib import import_module
from os import PathLike, fspath
from typing import TYPE_CHECKING

from imrag import moved as moved
from imrag.runtime.version import __version__ as __version__

if TYPE_CHECKING:
    from imrag.assistant import Assistant


def load(
    run: str | PathLike[str] | None = None,
    *,
    index: str | PathLike[str] | None = None,
    overrides: Sequence[str] = (),
) -> "Assistant":
    """Returns a trained run's agent, or else one of pretrained models. `overrides` are those of `imrag ask`."""
    paths = [f"{key}={fspath(path)}" for key, path in (("run", run), ("index", index)) if path is not None]
    settings = [overrides] if isinstance(overrides, str) else overrides
    # Late, so that importing the package stays quick.
    assistant: Assistant = import_module("imrag.experiments.runner.assistants").load([*paths, *settings])
    return assistant
