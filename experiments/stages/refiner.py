"""The stage that trains the Refiner."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, cast

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from imrag.data.splits import training_examples
from imrag.loading.parts import Parts
from imrag.refiners.trained import TrainedRefiner
from imrag.runtime.ranges import Fraction
from imrag.training.hf_trainer import Schedule, Training
from imrag.training.supervised.gold_rounds import gold_rounds
from imrag.training.supervised.mixing import mixed
from imrag.training.supervised.ranking import train_refiner

from .inputs import search_inputs

# This share of the notes is wrong, so that the question and the evidence go on counting beside the query.
_ASTRAY = 0.12


@dataclass(frozen=True, kw_only=True)
class TrainRefiner(Schedule):
    """Trains the Refiner on the Retriever's candidates for each of the labels' hops."""

    trains: ClassVar[str] = "refiner"

    learning_rate: PositiveFloat = 5e-5
    batch_size: PositiveInt = 4
    questions: dict[str, NonNegativeInt] = field(default_factory=dict)
    shortlists: PositiveInt | None = None
    """How many the cross-encoder trains on; null for all."""
    link_dropout: Fraction = 0.2
    """The share of rounds shown without links, so that the weights work with `refiner.links=0` too."""

    def prepare(self, parts: Parts) -> dict[str, Any] | None:
        if "refiner" not in parts.takes("agent") or not isinstance(parts.trained_part("refiner"), TrainedRefiner):
            return None
        mixed(training_examples(parts.data, with_gold_text=True), self.questions)
        unused = cast(TrainedRefiner, parts.trained_part("refiner")).UNTRAINED_KEYS
        refiner = {key: value for key, value in parts.config["refiner"].items() if key not in unused}
        return search_inputs(parts, refined=False) | {"questioner": None, "agent": _depth(parts), "refiner": refiner}

    def run(self, parts: Parts, out: Path, work: Path) -> dict[str, Any]:
        labelled = [
            round_
            for example in mixed(parts.data.train, self.questions)
            for round_ in gold_rounds(example, parts.retriever, _depth(parts), _ASTRAY, parts.seed)
        ]
        refiner = cast(TrainedRefiner, parts.trained_part("refiner"))
        training = Training("Refiner", self, parts.seed, out, work)
        return train_refiner(refiner, labelled, training, groups=self.shortlists, link_dropout=self.link_dropout)


def _depth(parts: Parts) -> int:
    return int(parts.config["agent"].get("candidates", 10))
