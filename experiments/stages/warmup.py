"""The warm-up: supervised fine-tuning of the Questioner on example monologues."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, cast

from imrag.data.labels import training_examples
from imrag.reasoner.questioner import Questioner
from imrag.runtime.chunks import in_chunks
from imrag.runtime.ranges import Fraction
from imrag.training.demonstrations import demonstrate
from imrag.training.supervised import Schedule, fine_tune

from ..runner.parts import Parts
from .inputs import CHUNK, has_trainable_questioner, search_inputs, searching_agent


@dataclass(frozen=True, kw_only=True)
class Warmup(Schedule):
    trains: ClassVar[str] = "questioner"
    needs_internals: ClassVar[str] = "questioner"

    use_refiner: bool = True
    late_share: Fraction = 1.0
    variation: Fraction = 0.25

    def prepare(self, parts: Parts) -> dict[str, Any] | None:
        if not has_trainable_questioner(parts, refined=self.use_refiner):
            return None
        training_examples(parts.data, with_gold_text=True)
        return search_inputs(parts, refined=self.use_refiner)

    def run(self, parts: Parts, out: Path, work: Path) -> dict[str, Any]:
        agent, questioner = searching_agent(parts, refined=self.use_refiner), cast(Questioner, parts.questioner)
        pairs = in_chunks(
            parts.data.train,
            lambda chunk: demonstrate(
                chunk, agent, questioner, late_share=self.late_share, variation=self.variation, seed=parts.seed
            ),
            size=CHUNK,
            folder=work / "examples",
            label="Example monologues",
        )
        curves = out / "tensorboard"
        loss = fine_tune(questioner.model, pairs, self, seed=parts.seed, work=work, curves=curves, label="Warm-up")
        return {"examples": len(pairs), "loss": loss}
