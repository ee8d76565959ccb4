"""The warm-up: supervised fine-tuning of the Questioner on example monologues."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, cast

from pydantic import NonNegativeInt

from imrag.data.splits import training_examples
from imrag.errors import ConfigError
from imrag.reasoner.notes import QuestionerWithNotes
from imrag.reasoner.planner import Planner
from imrag.reasoner.questioner import Questioner
from imrag.runtime.chunks import in_chunks
from imrag.runtime.ranges import Fraction
from imrag.training import demonstrations, noted_demonstrations, plans
from imrag.training.mixing import mixed
from imrag.training.supervised import fine_tune
from imrag.training.trainer import Schedule, Training
from imrag.types import Example

from ..runner.parts import Parts
from .inputs import CHUNK, has_trainable_questioner, search_inputs, searching_agent

# A benchmark with fewer questions than it is to give repeats them this often at most.
_REPEATS = 3


@dataclass(frozen=True, kw_only=True)
class Warmup(Schedule):
    trains: ClassVar[str] = "questioner"
    needs_internals: ClassVar[str] = "questioner"

    use_refiner: bool = True
    late_share: Fraction = 1.0
    variation: Fraction = 0.25
    wrong_share: Fraction = 0.25
    one_hop_share: Fraction = 0.0
    questions: dict[str, NonNegativeInt] | None = None

    def prepare(self, parts: Parts) -> dict[str, Any] | None:
        if not has_trainable_questioner(parts, refined=self.use_refiner):
            return None
        self._examples(parts)
        takes_notes = isinstance(parts.questioner, QuestionerWithNotes | Planner)
        if takes_notes and not searching_agent(parts, refined=False).writes_first_query:
            raise ConfigError("this Questioner writes every sub-question; add agent=im_rag_notes")
        if isinstance(parts.questioner, Planner):
            # The labels stand in for the agent's rounds.
            return search_inputs(parts, refined=False) | {"agent": None}
        return search_inputs(parts, refined=self.use_refiner)

    def _examples(self, parts: Parts) -> Sequence[Example]:
        examples = training_examples(parts.data, with_gold_text=True)
        return examples if self.questions is None else mixed(examples, self.questions, _REPEATS)

    def run(self, parts: Parts, out: Path, work: Path) -> dict[str, Any]:
        agent, questioner = searching_agent(parts, refined=self.use_refiner), cast(Questioner, parts.questioner)
        given: dict[str, Any] = {"agent": agent, "questioner": questioner, "seed": parts.seed}
        if isinstance(questioner, Planner):
            shares: dict[str, Any] = {"wrong_share": self.wrong_share, "one_hop_share": self.one_hop_share}
            build = partial(plans.demonstrate, retriever=parts.retriever, planner=questioner, seed=parts.seed, **shares)
        elif isinstance(questioner, QuestionerWithNotes):
            build = partial(noted_demonstrations.demonstrate, **given, wrong_share=self.wrong_share)
        else:
            build = partial(demonstrations.demonstrate, **given, late_share=self.late_share, variation=self.variation)
        examples = self._examples(parts)
        pairs = [*in_chunks(examples, build, size=CHUNK, folder=work / "examples", label="Example monologues")]
        loss = fine_tune(questioner.model, pairs, Training("Warm-up", self, parts.seed, out, work))
        return {"examples": len(pairs), "loss": loss}
