"""The stage that tunes Speculative RAG's drafter. The paper has a stronger model write rationales; ours are labels."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, cast

from pydantic import PositiveFloat, PositiveInt

from imrag.data.profiles import contains_phrase
from imrag.data.splits import fingerprint, labels_of, training_examples
from imrag.reasoner.reasoner import TrainableReasoner
from imrag.runtime.chunks import in_chunks
from imrag.stage import Parts
from imrag.training.hf_trainer import Schedule, Training
from imrag.training.supervised.fine_tuning import Pair, fine_tune
from imrag.types import Example, Labels

from .speculative_rag import BECAUSE, Draft, SpeculativeRAG, gives_reasons, request_for

_CHUNK = 64


@dataclass(frozen=True, kw_only=True)
class TuneDrafter(Schedule):
    """Teaches the drafter to answer from the gold passages among others. A decoder-only one then quotes its reasons."""

    trains: ClassVar[str] = "drafter"

    learning_rate: PositiveFloat = 1e-3
    questions: PositiveInt | None = 600
    """null takes all."""

    def prepare(self, parts: Parts) -> dict[str, Any] | None:
        agent = parts.agent()
        if not isinstance(agent, SpeculativeRAG) or not isinstance(agent.drafter, TrainableReasoner):
            return None
        if agent.drafter.url:
            return None
        examples = training_examples(parts.data, with_gold_text=True)
        groups = {group: parts.config[group] for group in ("agent", "retriever", "refiner")}
        return groups | {"corpus": parts.corpus.hash, "train": fingerprint(examples)}

    def run(self, parts: Parts, out: Path, work: Path) -> dict[str, Any]:
        agent = cast(SpeculativeRAG, parts.agent())
        drafter = agent.drafter

        def pairs_for(examples: Sequence[Example]) -> list[Pair]:
            pairs: list[Pair] = []
            for monologue, labels in zip(
                agent.search([e.question for e in examples]), labels_of(examples), strict=True
            ):
                wrong = [passage for passage in monologue.evidence if labels.key(passage) not in labels.keys]
                passages = [*labels.gold, *wrong[: max(1, agent.clusters + 1 - len(labels.gold))]]
                random.Random(f"{parts.seed} {monologue.question.id}").shuffle(passages)
                prompt = drafter.fit(request_for(drafter, Draft(monologue=monologue, passages=tuple(passages))))
                reasons = f" {BECAUSE} {_rationale(labels)}" if gives_reasons(drafter) else ""
                pairs.append((prompt.ids, drafter.target(f"{labels.answer}{reasons}")))
            return pairs

        examples = parts.data.train[: self.questions]
        pairs = list(in_chunks(examples, pairs_for, size=_CHUNK, folder=work / "examples", label="Drafts"))
        loss = fine_tune(drafter.language_model, pairs, Training("Drafter", self, parts.seed, out, work))
        return {"examples": len(pairs), "loss": loss}


def _rationale(labels: Labels) -> str:
    """A sentence that holds the answer comes first, since the rest may be cut off."""
    marked = [
        text.strip()
        for passage in labels.gold
        for number, text in enumerate(passage.sentences)
        if (passage.title, number) in labels.supporting_facts
    ]
    return " ".join(sorted(marked, key=lambda text: not contains_phrase(text, labels.answer)))
