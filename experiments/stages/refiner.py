"""The stage that trains the Refiner."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, cast

from pydantic import NonNegativeInt, PositiveInt

from imrag.data.splits import labels_of, training_examples
from imrag.errors import DataError
from imrag.protocols import Search, SearchingAgent
from imrag.refiners.trained import TrainedRefiner
from imrag.runtime.chunks import in_chunks
from imrag.runtime.ranges import Fraction
from imrag.training.gold_rounds import gold_rounds
from imrag.training.hops import asked_for
from imrag.training.mixing import mixed
from imrag.training.ranking import LabelledRound, train_refiner
from imrag.training.trainer import Schedule, Training
from imrag.types import Example, Hit, Passage, Round

from ..runner.parts import Parts
from .inputs import CHUNK, search_inputs

# This share of the notes is wrong, so that the question and the evidence go on counting beside the query.
_ASTRAY = 0.12


@dataclass(frozen=True, kw_only=True)
class TrainRefiner(Schedule):
    """It learns from the agent's own rounds, played without a Refiner or, with `questions`, from the labels' hops."""

    trains: ClassVar[str] = "refiner"

    monologues: PositiveInt | None = None
    questions: dict[str, NonNegativeInt] | None = None
    rounds: PositiveInt = 2
    shortlists: PositiveInt | None = None
    link_dropout: Fraction = 0.25

    def prepare(self, parts: Parts) -> dict[str, Any] | None:
        if "refiner" not in parts.takes("agent") or not isinstance(parts.trained_part("refiner"), TrainedRefiner):
            return None
        parts.agent(refined=False, answering=False)
        if not any(labels.keys for labels in labels_of(training_examples(parts.data, with_gold_text=False))):
            raise DataError("data.train names no gold passage for the Refiner; set stages.refiner.enabled=false")
        unused = cast(TrainedRefiner, parts.trained_part("refiner")).UNTRAINED_KEYS
        inputs = search_inputs(parts, refined=False)
        if self.questions is not None:
            mixed(training_examples(parts.data, with_gold_text=True), self.questions)
            inputs |= {"questioner": None, "agent": self._candidates(parts)}
        return inputs | {"refiner": {key: v for key, v in parts.config["refiner"].items() if key not in unused}}

    def _candidates(self, parts: Parts) -> int:
        return int(parts.config["agent"].get("candidates", 10))

    def run(self, parts: Parts, out: Path, work: Path) -> dict[str, Any]:
        refiner = cast(TrainedRefiner, parts.trained_part("refiner"))
        labelled = self._played(parts, work) if self.questions is None else self._along_hops(parts, self.questions)
        if refiner.reads_query and self.questions is None:
            labelled = list(map(_for_its_query, labelled))
        training = Training("Refiner", self, parts.seed, out, work)
        return train_refiner(refiner, labelled, training, groups=self.shortlists, link_dropout=self.link_dropout)

    def _along_hops(self, parts: Parts, questions: dict[str, int]) -> list[LabelledRound]:
        return [
            LabelledRound(search=round_.search, hits=round_.hits, labels=round_.labels, keys=round_.keys)
            for example in mixed(parts.data.train, questions)
            for round_ in gold_rounds(example, parts.retriever, self._candidates(parts), _ASTRAY, parts.seed)
        ]

    def _played(self, parts: Parts, work: Path) -> list[LabelledRound]:
        agent = parts.agent(refined=False, answering=False)

        def rounds_for(chunk: Sequence[Example]) -> list[list[dict[str, Any]]]:
            questions = [example.question for example in chunk]
            played = (
                agent.search(questions, cap=self.rounds) if isinstance(agent, SearchingAgent) else agent.run(questions)
            )
            return [[_saved(round_) for round_ in monologue.rounds] for monologue in played]

        examples = parts.data.train[: self.monologues]
        played = in_chunks(examples, rounds_for, size=CHUNK, folder=work / "examples", label="Hard negatives")
        return [found for e, rounds in zip(examples, played, strict=True) for found in _labelled_rounds(e, rounds)]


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
