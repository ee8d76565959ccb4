"""The stage that fine-tunes the Answerer on the agent's own monologues."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, cast

from pydantic import PositiveFloat, PositiveInt

from imrag.data.splits import balanced, labels_of, training_examples
from imrag.loading.parts import Parts
from imrag.protocols import Agent
from imrag.reasoner.answerer import Answerer
from imrag.runtime.chunks import in_chunks
from imrag.training.hf_trainer import Schedule, Training
from imrag.training.supervised.fine_tuning import Pair, fine_tune
from imrag.types import Example

from .inputs import CHUNK, search_inputs


@dataclass(frozen=True, kw_only=True)
class TuneAnswerer(Schedule):
    """Fine-tunes the Answerer on the evidence that the agent really finds."""

    trains: ClassVar[str] = "answerer"

    learning_rate: PositiveFloat = 3e-4
    use_refiner: bool = True
    monologues: PositiveInt | None = None
    """How many to tune on; null for all."""
    balance: bool = False
    """Draws them from each type of question, not from the start of the data."""

    def prepare(self, parts: Parts) -> dict[str, Any] | None:
        if "answerer" not in parts.takes("agent") or not isinstance(parts.answerer, Answerer) or parts.answerer.url:
            return None
        self._agent(parts)
        training_examples(parts.data, with_gold_text=False)
        return search_inputs(parts, refined=self.use_refiner) | {"answerer": parts.config["answerer"]}

    def _agent(self, parts: Parts) -> Agent:
        # Only the evidence is wanted here, but an agent that does not search cannot run without answering.
        return parts.agent(refined=self.use_refiner, answering="retriever" not in parts.takes("agent"))

    def run(self, parts: Parts, out: Path, work: Path) -> dict[str, Any]:
        agent, answerer = self._agent(parts), cast(Answerer, parts.answerer)

        def pairs_for(examples: Sequence[Example]) -> list[Pair]:
            monologues = agent.run([example.question for example in examples])
            return [
                (answerer.prompt(monologue).ids, answerer.target(labels.answer))
                for monologue, labels in zip(monologues, labels_of(examples), strict=True)
            ]

        examples = (balanced(parts.data.train) if self.balance else parts.data.train)[: self.monologues]
        pairs = list(in_chunks(examples, pairs_for, size=CHUNK, folder=work / "examples", label="Monologues"))
        loss = fine_tune(answerer.language_model, pairs, Training("Answerer", self, parts.seed, out, work))
        return {"examples": len(pairs), "loss": loss}
