"""Astute RAG (Wang et al., 2024): pool what the model knows with what was retrieved, consolidate, and choose.

The paper consolidates in one long prompt. Here each passage gets a short one, which a small model can follow too.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal, cast

from pydantic import PositiveInt

from imrag.data.profiles import contains_phrase
from imrag.models.generator import as_generator
from imrag.models.prompts import Request, Show
from imrag.protocols import Answering, Refiner, Retriever
from imrag.types import Monologue, Passage, Question

from .rag import RAG

_PASSAGE_TOKENS = 48
_DECLINED = re.compile(r"\W*\Z|.*\b(unanswerable|(don.?t|do not) know)\b", re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True)
class Source:
    tag: str
    """It says whether the passage is internal or external, and gives its number."""
    passage: Passage


@dataclass
class Group:
    """Its sources agree on one answer."""

    answer: str
    sources: list[Source] = field(default_factory=list)

    def __str__(self) -> str:
        return f"{self.answer} ({', '.join(source.tag for source in self.sources)})"


@dataclass
class Pool:
    monologue: Monologue
    sources: list[Source]
    groups: list[Group] = field(default_factory=list)

    def add(self, source: Source, answer: str) -> None:
        group = next(
            (g for g in self.groups if contains_phrase(g.answer, answer) or contains_phrase(answer, g.answer)), None
        )
        if group is None:
            self.groups.append(group := Group(answer))
        group.sources.append(source)

    @property
    def summary(self) -> str:
        return "; ".join(map(str, self.groups))


@dataclass(kw_only=True)
class AstuteRAG:
    """Pools the retrieved passages with one from the model's memory, and groups them by their answers."""

    retriever: Retriever
    refiner: Refiner
    answerer: Answering | None
    top_k: PositiveInt = 3
    candidates: PositiveInt = 10
    iterations: PositiveInt = 1
    choose_by: Literal["votes", "model"] = "votes"
    """With `model`, the Answerer weighs the groups, as in the paper."""

    def __post_init__(self) -> None:
        self._model = as_generator("answerer", self.answerer)

    def run(self, questions: Sequence[Question]) -> list[Monologue]:
        depth = {"top_k": self.top_k, "candidates": self.candidates}
        monologues = RAG(retriever=self.retriever, refiner=self.refiner, answerer=None, **depth).run(questions)
        pools = self.recall(monologues)
        for _ in range(self.iterations):
            pools = self.consolidate(pools)
        for pool in pools:
            # The sort is stable, so a tie goes to a retrieved passage, and then to the better ranked.
            pool.groups.sort(key=lambda group: -len(group.sources))
            pool.monologue.rounds = [replace(pool.monologue.rounds[0], thought=pool.summary)]
        self.choose([pool for pool in pools if pool.groups])
        # Where no source answers alone, the passages may still do so together.
        cast(Answering, self.answerer).answer([pool.monologue for pool in pools if not pool.groups])
        return monologues

    def choose(self, pools: Sequence[Pool]) -> None:
        answers = [pool.groups[0].answer for pool in pools]
        if self.choose_by == "model":
            requests = [Request(partial(_choose, p), [s.passage for s in p.sources], p.monologue.usage) for p in pools]
            answers = [reply.text for reply in self._model.generate_briefly(requests)]
        for pool, answer in zip(pools, answers, strict=True):
            pool.monologue.answer = answer

    def recall(self, monologues: Sequence[Monologue]) -> list[Pool]:
        """Pools the retrieved passages with one from memory, unless the model admits that it does not know."""
        pools = []
        requests = [Request(partial(_recall, m.question), (), m.usage) for m in monologues]
        recalled = self._model.generate(requests, at_least=_PASSAGE_TOKENS)
        for monologue, reply in zip(monologues, recalled, strict=True):
            sources = [Source(f"external {number}", p) for number, p in enumerate(monologue.evidence, 1)]
            if not _DECLINED.match(reply.text):
                sources.append(Source(f"internal {len(sources) + 1}", Passage(title="Memory", sentences=(reply.text,))))
            pools.append(Pool(monologue, sources))
        return pools

    def consolidate(self, pools: Sequence[Pool]) -> list[Pool]:
        """Groups the sources by the answer that each gives, and drops those that give none."""
        requests = [Request(partial(_read, p, s), [s.passage], p.monologue.usage) for p in pools for s in p.sources]
        replies, fresh = (
            iter(self._model.generate_briefly(requests)),
            [Pool(pool.monologue, pool.sources) for pool in pools],
        )
        for pool in fresh:
            for source in pool.sources:
                if not _DECLINED.match(answer := next(replies).text):
                    pool.add(source, answer)
        return fresh


def _recall(question: Question, _: Show) -> str:
    return (
        f"Question: {question.text}\nWrite a short passage with facts that answer this question, "
        'or say "I don\'t know" if you are unsure.\nPassage:'
    )


def _read(pool: Pool, source: Source, show: Show) -> str:
    latest = [f"Answers so far: {pool.summary}"] if pool.groups else []
    task = 'Read this and answer the question. If the question is unanswerable, say "unanswerable".'
    return "\n".join([task, *latest, show(source.passage), pool.monologue.question.text])


def _choose(pool: Pool, show: Show) -> str:
    lines = ["Answer the question. Where passages conflict, trust the answer that the most reliable ones confirm."]
    # A small model favours what it read last.
    for group in reversed(pool.groups):
        lines += [f"Passage ({source.tag}): {show(source.passage)}" for source in group.sources]
        lines.append(f"Proposed answer: {group.answer}")
    return "\n".join([*lines, f"Question: {pool.monologue.question.text}", "Short answer:"])
