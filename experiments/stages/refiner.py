"""The stage that trains the Refiner."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, cast

from pydantic import PositiveInt

from imrag.data.splits import labels_of, training_examples
from imrag.errors import DataError
from imrag.protocols import Search, SearchingAgent
from imrag.refiners.trained import TrainedRefiner
from imrag.runtime.chunks import in_chunks
from imrag.runtime.ranges import Fraction
from imrag.training.hops import asked_for
from imrag.training.ranking import LabelledRound, train_refiner
from imrag.training.trainer import Schedule, Training
from imrag.types import Example, Hit, Passage, Round

from ..runner.parts import Parts
from .inputs import CHUNK, search_inputs


@dataclass(frozen=True, kw_only=True)
class TrainRefiner(Schedule):
    """The agent searches without a Refiner, so its rounds include those after a wrong passage."""

    trains: ClassVar[str] = "refiner"

    monologues: PositiveInt | None = None
    rounds: PositiveInt = 2
    shortlists: PositiveInt | None = None
    link_dropout: Fraction = 0.25

    def prepare(self, parts: Parts) -> dict[str, Any] | None:
        if "refiner" not in parts.takes("agent") or not isinstance(parts.trained_part("refiner"), TrainedRefiner):
            return None
        parts.agent(refined=False, answering=False)
        if not any(labels.keys for labels in labels_of(training_examples(parts.data, with_gold_text=False))):
            raise DataError("data.train names no gold passage for the Refiner; set stages.refiner.enabled=false")
        return search_inputs(parts, refined=False) | {"refiner": parts.config["refiner"]}

    def run(self, parts: Parts, out: Path, work: Path) -> dict[str, Any]:
        agent = parts.agent(refined=False, answering=False)

        def rounds_for(chunk: Sequence[Example]) -> list[list[dict[str, Any]]]:
            questions = [example.question for example in chunk]
            played = (
                agent.search(questions, cap=self.rounds) if isinstance(agent, SearchingAgent) else agent.run(questions)
            )
            return [[_saved(round_) for round_ in monologue.rounds] for monologue in played]

        examples = parts.data.train[: self.monologues]
        played = in_chunks(examples, rounds_for, size=CHUNK, folder=work / "examples", label="Hard negatives")
        labelled = [found for e, rounds in zip(examples, played, strict=True) for found in _labelled_rounds(e, rounds)]
        refiner = cast(TrainedRefiner, parts.trained_part("refiner"))
        if refiner.reads_query:
            labelled = list(map(_for_its_query, labelled))
        training = Training("Refiner", self, parts.seed, out, work)
        return train_refiner(refiner, labelled, training, groups=self.shortlists, link_dropout=self.link_dropout)


def _saved(round_: Round) -> dict[str, Any]:
    hits = [(hit.passage.title, hit.passage.sentences, hit.score) for hit in round_.candidates]
    return {"query": round_.query, "hits": hits, "kept": 0 if round_.rejected else len(round_.kept)}


def _labelled_rounds(example: Example, rounds: Sequence[dict[str, Any]]) -> list[LabelledRound]:
    (labels,) = labels_of([example])
    labelled: list[LabelledRound] = []
    evidence: tuple[Passage, ...] = ()
    for round_ in rounds:
        hits = [Hit(passage=Passage(title=t, sentences=tuple(text)), score=score) for t, text, score in round_["hits"]]
        search = Search(query=round_["query"], question=example.question, evidence=evidence)
        labelled.append(LabelledRound(search=search, hits=hits, labels=labels))
        evidence += tuple(hit.passage for hit in hits[: round_["kept"]])
    return labelled


def _for_its_query(round_: LabelledRound) -> LabelledRound:
    """Another hop's passage would get the note that was meant for this one."""
    wanted = asked_for(round_.search.query, round_.search.question.text, round_.labels)
    return replace(round_, keys=[round_.labels.key(passage) for passage in wanted])
