"""Questions with their gold passages, some swapped for hard negatives, for the stages that measure Tok-RAG."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

from pydantic import PositiveInt

from imrag.data.hard_negatives import hard_negatives, mixed
from imrag.data.splits import fingerprint
from imrag.errors import ConfigError, DataError
from imrag.protocols import Search
from imrag.reasoner.answerer import Answerer
from imrag.runtime.ranges import Fraction
from imrag.stage import Parts
from imrag.types import Example, Hit, Labels, Monologue, Passage, Question

from .arbitration import Arbiter

_DEPTH = 30


@dataclass(frozen=True, kw_only=True)
class Trial:
    question: Question
    labels: Labels
    share: float | None
    """This share of the passages are hard negatives. None stands for no passages."""
    passages: tuple[Passage, ...] = ()

    def monologue(self) -> Monologue:
        return Monologue(question=self.question, chosen=self.passages)

    @property
    def script(self) -> str:
        """Returns the text that both streams follow: the gold answer, then a supporting sentence."""
        passage, facts = self.labels.gold[-1], self.labels.supporting_facts
        marked = (text for n, text in enumerate(passage.sentences) if (passage.title, n) in facts)
        return f"{self.labels.answer}. {next(marked, passage.text).strip()}"


@dataclass(frozen=True, kw_only=True)
class Trials:
    trains: ClassVar[None] = None

    negatives: list[Fraction]
    split: Literal["eval", "validation"] = "eval"
    chunk_size: PositiveInt = 32

    def prepare(self, parts: Parts) -> dict[str, Any] | None:
        if not isinstance(parts.agent(), Arbiter) or not isinstance(parts.answerer, Answerer):
            raise ConfigError("the study needs agent=tok_rag and an Answerer")
        examples = getattr(parts.data, self.split)
        if not examples or not self.negatives:
            raise ConfigError("the study needs questions, and a share in stages.study.negatives")
        if bare := [example for example in examples if not (example.labels and example.labels.gold)]:
            raise DataError(f"the study needs the text of gold passages, and question {bare[0].question.id} has none")
        groups = {group: parts.config[group] for group in ("agent", "answerer", "retriever")}
        return groups | {"corpus": parts.corpus.hash, "eval": fingerprint(examples)}

    def mixes(self, parts: Parts, examples: Sequence[Example]) -> list[list[Trial]]:
        """Returns each question's trials, one for each share."""
        found = parts.retriever.retrieve([Search(query=e.question.text, question=e.question) for e in examples], _DEPTH)
        return [
            [_mixed(trial, hits, share, parts.seed) for share in self.negatives]
            for trial, hits in zip(closed_book(examples), found, strict=True)
        ]


def closed_book(examples: Sequence[Example]) -> list[Trial]:
    return [Trial(question=e.question, labels=e.labels, share=None) for e in examples if e.labels]


def _mixed(trial: Trial, hits: Sequence[Hit], share: float, seed: int) -> Trial:
    """Returns the gold passages, shuffled, with a share of them swapped for the best hits that lack the answer."""
    labels, rng = trial.labels, random.Random(f"{seed} {trial.question.id}")
    wrong = hard_negatives(trial.question, labels, hits, [labels.answer])
    return replace(trial, share=share, passages=tuple(mixed(labels.gold, wrong, share, rng)))
