"""Speculative RAG (Wang et al., 2024): a small model drafts from subsets of the passages, and a larger one chooses."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import fmean

import numpy as np
from pydantic import PositiveInt
from sklearn.cluster import KMeans

from imrag.models.chat import Reply
from imrag.models.generator import TextGenerator, as_generator
from imrag.models.pool import Models
from imrag.models.prompts import Request, Show
from imrag.protocols import Answering, Refiner, Retriever
from imrag.types import Monologue, Passage, Question

from .rag import RAG

_REASON = "Give the step-by-step reasoning process and then the final answer."
_RATIONALE_TOKENS = 48


@dataclass(kw_only=True, eq=False)
class Draft:
    monologue: Monologue
    passages: tuple[Passage, ...]
    rationale: str = ""
    answer: str = ""
    score: float = 0.0
    """This is the logarithm of rho_draft * rho_SC * rho_SR."""


@dataclass(kw_only=True)
class SpeculativeRAG:
    """The Answerer is the verifier, and `model` embeds the passages."""

    retriever: Retriever
    refiner: Refiner
    answerer: Answering | None
    drafter: TextGenerator
    models: Models
    model: str = "sentence-transformers/all-MiniLM-L6-v2"
    top_k: PositiveInt = 6
    """The paper has 10 passages in 2 clusters, where a draft seldom holds both hops."""
    candidates: PositiveInt = 10
    clusters: PositiveInt = 4
    drafts: PositiveInt = 5

    def __post_init__(self) -> None:
        self._drafter = as_generator("drafter", self.drafter)
        self._verifier = as_generator("answerer", self.answerer)
        self._encoder = self.models.sentence_encoder(self.model)

    def run(self, questions: Sequence[Question]) -> list[Monologue]:
        depth = {"top_k": self.top_k, "candidates": self.candidates}
        monologues = RAG(retriever=self.retriever, refiner=self.refiner, answerer=None, **depth).run(questions)
        rivals = [[Draft(monologue=m, passages=subset) for subset in self.subsets(m)] for m in monologues]
        drafts = [draft for own in rivals for draft in own]
        self.write(drafts)
        self.verify(drafts)
        for monologue, own in zip(monologues, rivals, strict=True):
            best = max(own, key=lambda draft: (bool(draft.answer), draft.score))
            monologue.answer, monologue.rounds = best.answer, [replace(monologue.rounds[0], thought=best.rationale)]
            # All that the drafter read counts as read. The chosen draft's passages lead.
            monologue.chosen = tuple(dict.fromkeys(passage for draft in (best, *own) for passage in draft.passages))
        return monologues

    def subsets(self, monologue: Monologue) -> list[tuple[Passage, ...]]:
        """Returns distinct subsets, each with one passage of every cluster."""
        passages, question = monologue.evidence, monologue.question.text
        if len(passages) <= self.clusters:
            return [tuple(passages)]
        texts = [f"{question} {passage}" for passage in passages]
        vectors = self._encoder.encode(texts, normalize_embeddings=True, show_progress_bar=False)
        count = min(self.clusters, len(np.unique(vectors, axis=0)))
        labels = KMeans(count, random_state=0).fit_predict(vectors)
        clusters = [np.flatnonzero(labels == label).tolist() for label in np.unique(labels)]
        # Drawn from the question alone, so that neither a batch nor a resume changes them.
        rng, drawn = random.Random(question), set[tuple[int, ...]]()
        while len(drawn) < min(self.drafts, math.prod(map(len, clusters))):
            drawn.add(tuple(sorted(map(rng.choice, clusters))))
        return [tuple(passages[place] for place in places) for places in sorted(drawn)]

    def write(self, drafts: Sequence[Draft]) -> None:
        requests = [Request(partial(_reason, d), d.passages, d.monologue.usage) for d in drafts]
        rationales = self._drafter.generate(requests, at_least=_RATIONALE_TOKENS, log_probs=True)
        for draft, rationale in zip(drafts, rationales, strict=True):
            draft.rationale = rationale.text
        requests = [Request(partial(_conclude, d), d.passages, d.monologue.usage) for d in drafts]
        answers = self._drafter.generate_briefly(requests, log_probs=True)
        for draft, rationale, answer in zip(drafts, rationales, answers, strict=True):
            draft.answer = answer.text
            draft.score = float(np.logaddexp(_mean_log_prob(rationale), _mean_log_prob(answer)))

    def verify(self, drafts: Sequence[Draft]) -> None:
        """The verifier sees no passages."""
        asked = [Request(partial(_unaided, draft), (), draft.monologue.usage) for draft in drafts]
        consistency = self._verifier.log_likelihoods(asked, [f"{d.rationale} The answer: {d.answer}." for d in drafts])
        reflection = self._verifier.log_p_yes([Request(partial(_reflect, d), (), d.monologue.usage) for d in drafts])
        for draft, *scores in zip(drafts, consistency, reflection, strict=True):
            draft.score += sum(scores)


def _mean_log_prob(reply: Reply) -> float:
    """A sum would favour short drafts."""
    return fmean(reply.log_probs or [0.0])


def _context(draft: Draft, show: Show) -> str:
    return "\n".join([*(f"Passage: {show(p)}" for p in draft.passages), f"Question: {draft.monologue.question.text}"])


def _reason(draft: Draft, show: Show) -> str:
    return f"{_context(draft, show)}\n{_REASON}"


def _conclude(draft: Draft, show: Show) -> str:
    return (
        f"Answer the question from the passages.\nReasoning: {draft.rationale}\n{_context(draft, show)}\nShort answer:"
    )


def _unaided(draft: Draft, _: Show) -> str:
    return f"Question: {draft.monologue.question.text}\n{_REASON}"


def _reflect(draft: Draft, _: Show) -> str:
    return (
        f"Rationale: {draft.rationale}\nQuestion: {draft.monologue.question.text}\nAnswer: {draft.answer}\n"
        "Does the rationale support this answer to the question? Reply yes or no."
    )
