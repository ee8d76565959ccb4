"""Defines a stage, and the parts of a run that the runner hands it."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from imrag.data.splits import Splits
from imrag.index.corpus import Corpus
from imrag.protocols import Agent, Answering, Refiner, Retriever
from imrag.runtime.runs import Config

if TYPE_CHECKING:
    from imrag.models.pool import Models


class Parts(Protocol):
    """A run's components. Each is built when it is first used, and holds the weights that earlier stages trained."""

    config: Config
    seed: int
    products: dict[str, Any]
    """Earlier stages leave things here by name: the folder of one that `makes` files, or a method's own model."""
    data: Splits
    retriever: Retriever
    refiner: Refiner
    answerer: Answering | None

    @property
    def corpus(self) -> Corpus: ...

    @property
    def models(self) -> "Models": ...

    def agent(self) -> Agent: ...


class Stage(Protocol):
    @property
    def trains(self) -> str | None:
        """Returns the role whose weights the stage changes, if any."""

    def prepare(self, parts: Parts) -> dict[str, Any] | None:
        """Check and load what the stage needs, before any stage runs.

        Returns whatever its result depends on besides its own settings and the seed, with each trained role that it
        uses under that role's name; or None if it has nothing to do for this agent.
        """

    def run(self, parts: Parts, out: Path, work: Path) -> dict[str, Any]:
        """Write results into `out` and return a summary. `work` outlives a kill, and is deleted on success."""
