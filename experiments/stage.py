"""What the runner asks of a stage."""

from pathlib import Path
from typing import Any, Protocol

from .parts import Parts


class Stage(Protocol):
    @property
    def trains(self) -> str | None:
        """The role whose weights the stage changes, if any."""

    def prepare(self, parts: Parts) -> dict[str, Any] | None:
        """Check and load what the stage needs, before any stage runs.

        Returns whatever its result depends on besides its own settings and the seed, with each trained role that it
        uses under that role's name; or None if it has nothing to do for this agent.
        """

    def run(self, parts: Parts, out: Path, work: Path) -> dict[str, Any]:
        """Write results into `out` and return a summary. `work` outlives a kill, and is deleted on success."""
