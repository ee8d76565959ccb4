"""The stage that trains the Refiner's reader."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, cast

from pydantic import NonNegativeInt, PositiveInt

from imrag.data.splits import fingerprint, training_examples
from imrag.loading.parts import Parts
from imrag.refiners.span_reader import SpanReader
from imrag.runtime.ranges import Fraction
from imrag.training.hf_trainer import Schedule, Training
from imrag.training.supervised.gold_rounds import gold_rounds
from imrag.training.supervised.mixing import mixed
from imrag.training.supervised.reading import train_reader

_CANDIDATES = 6


@dataclass(frozen=True, kw_only=True)
class TrainReader(Schedule):
    """Trains the reader of `refiner=reading` on the labels' hops."""

    trains: ClassVar[str] = "reader"

    batch_size: PositiveInt = 16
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
