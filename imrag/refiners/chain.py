"""Refiners one after another."""

from collections.abc import Mapping, Sequence

from imrag.errors import ConfigError
from imrag.protocols import Refiner, Search
from imrag.types import Hit


class Chain:
    """Runs the Refiners in `steps` in order: by default `trained`, then `sentences`."""

    def __init__(self, *, steps: Mapping[str, Refiner]) -> None:
        for name, step in steps.items():
            if step is not None and not hasattr(step, "refine"):
                raise ConfigError(f"refiner.steps.{name} must name a Refiner with _target_")
        self.steps = [step for step in steps.values() if step is not None]

    def refine(self, searches: Sequence[Search], candidates: Sequence[Sequence[Hit]]) -> list[list[Hit]]:
        ranked = [list(hits) for hits in candidates]
        for step in self.steps:
            ranked = step.refine(searches, ranked)
        return ranked
