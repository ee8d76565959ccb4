"""The warm-up: supervised fine-tuning of the Questioner on example monologues."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, cast

from imrag.data.splits import training_examples
from imrag.errors import ConfigError
from imrag.reasoner.notes import QuestionerWithNotes
from imrag.reasoner.questioner import Questioner
from imrag.runtime.chunks import in_chunks
from imrag.runtime.ranges import Fraction
from imrag.training import demonstrations, noted_demonstrations
from imrag.training.supervised import fine_tune
from imrag.training.trainer import Schedule, Training

from ..runner.parts import Parts
from .inputs import CHUNK, has_trainable_questioner, search_inputs, searching_agent


@dataclass(frozen=True, kw_only=True)
class Warmup(Schedule):
    trains: ClassVar[str] = "questioner"
    needs_internals: ClassVar[str] = "questioner"

    use_refiner: bool = True
    late_share: Fraction = 1.0
    variation: Fraction = 0.25
    wrong_share: Fraction = 0.25

    def prepare(self, parts: Parts) -> dict[str, Any] | None:
        if not has_trainable_questioner(parts, refined=self.use_refiner):
            return None
        training_examples(parts.data, with_gold_text=True)
        if (
            isinstance(parts.questioner, QuestionerWithNotes)
            and not searching_agent(parts, refined=False).writes_first_query
        ):
            raise ConfigError("questioner=notes writes every sub-question; add agent=im_rag_notes")
        return search_inputs(parts, refined=self.use_refiner)

    def run(self, parts: Parts, out: Path, work: Path) -> dict[str, Any]:
        agent, questioner = searching_agent(parts, refined=self.use_refiner), cast(Questioner, parts.questioner)
        given: dict[str, Any] = {"agent": agent, "questioner": questioner, "seed": parts.seed}
        if isinstance(questioner, QuestionerWithNotes):
            build = partial(noted_demonstrations.demonstrate, **given, wrong_share=self.wrong_share)
        else:
            build = partial(demonstrations.demonstrate, **given, late_share=self.late_share, variation=self.variation)
        pairs = [*in_chunks(parts.data.train, build, size=CHUNK, folder=work / "examples", label="Example monologues")]
        loss = fine_tune(questioner.model, pairs, Training("Warm-up", self, parts.seed, out, work))
        return {"examples": len(pairs), "loss": loss}
