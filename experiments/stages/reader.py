"""The stage that trains the Refiner's reader."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, cast

from pydantic import NonNegativeInt

from imrag.data.splits import fingerprint, training_examples
from imrag.refiners.span_reader import SpanReader
from imrag.runtime.ranges import Fraction
from imrag.training.gold_rounds import gold_rounds
from imrag.training.mixing import mixed
from imrag.training.reading import train_reader
from imrag.training.trainer import Schedule, Training

from ..runner.parts import Parts

_CANDIDATES = 6


@dataclass(frozen=True, kw_only=True)
class TrainReader(Schedule):
    trains: ClassVar[str] = "reader"

    questions: dict[str, NonNegativeInt] = field(default_factory=dict)
    wrong_share: Fraction = 0.35

    def prepare(self, parts: Parts) -> dict[str, Any] | None:
        if "reader" not in (roles := parts.roles()):
            return None
        train = mixed(training_examples(parts.data, with_gold_text=True), self.questions)
        inputs = {"reader": roles["reader"], "retriever": parts.config["retriever"]}
        return inputs | {"corpus": parts.corpus.hash, "train": fingerprint(train)}

    def run(self, parts: Parts, out: Path, work: Path) -> dict[str, Any]:
        examples = mixed(parts.data.train, self.questions)
        rounds = [round_ for example in examples for round_ in gold_rounds(example, parts.retriever, _CANDIDATES)]
        reader = cast(SpanReader, parts.trained_part("reader"))
        training = Training("Reader", self, parts.seed, out, work)
        return train_reader(reader, rounds, training, wrong_share=self.wrong_share)
