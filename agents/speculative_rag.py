"""Speculative RAG (Wang et al., 2024): a small model drafts from subsets of the passages, and a larger one chooses."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import fmean

import numpy as np
from pydantic import PositiveInt
from sklearn.cluster import KMeans

from imrag.data.profiles import contains_phrase, profile_of
from imrag.data.text import content_terms
from imrag.models.generator import TextGenerator, as_generator, short_answer
from imrag.models.pool import Models
from imrag.models.prompts import Request, Show
from imrag.protocols import Answering, Refiner, Retriever
from imrag.reasoner.prompts import answerer_prompt
from imrag.retrieval.sentences import sentences_of
from imrag.types import Monologue, Passage, Question

from .rag import RAG

BECAUSE = "Because:"
_FORMAT = f'Reply with the short answer, then "{BECAUSE}" and the sentences that lead to it.'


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
    top_k: PositiveInt = 10
    candidates: PositiveInt = 10
    clusters: PositiveInt = 2
    drafts: PositiveInt = 3

    def __post_init__(self) -> None:
        self._drafter = as_generator("drafter", self.drafter)
        self._verifier = as_generator("answerer", self.answerer)
        self._encoder = self.models.sentence_encoder(self.model)

    def run(self, questions: Sequence[Question]) -> list[Monologue]:
        monologues = self.search(questions)
        rivals = [[Draft(monologue=m, passages=subset) for subset in self.subsets(m)] for m in monologues]
        self.write([draft for own in rivals for draft in own])
        # Where all drafts agree, there is nothing to choose.
        self.verify([draft for own in rivals if len({draft.answer for draft in own}) > 1 for draft in own])
        for monologue, own in zip(monologues, rivals, strict=True):
            best = max(own, key=lambda draft: (bool(draft.answer), draft.score))
            monologue.answer, monologue.rounds = best.answer, [replace(monologue.rounds[0], thought=best.rationale)]
            # All that the drafter read counts as read. The chosen draft's passages lead.
            monologue.chosen = tuple(dict.fromkeys(passage for draft in (best, *own) for passage in draft.passages))
        return monologues

    def search(self, questions: Sequence[Question]) -> list[Monologue]:
        depth = {"top_k": self.top_k, "candidates": self.candidates}
        return RAG(retriever=self.retriever, refiner=self.refiner, answerer=None, **depth).run(questions)

    def subsets(self, monologue: Monologue) -> list[tuple[Passage, ...]]:
        """Each has the best passage, one of every cluster of the rest, and those that these name. The best lead.

        The two hops of a question are alike, so clusters alone would keep them apart.
        """
        passages, question = monologue.evidence, monologue.question.text
        if len(passages) <= self.clusters + 1:
            return [tuple(passages)]
        texts = [f"{question} {passage}" for passage in passages[1:]]
        vectors = self._encoder.encode(texts, normalize_embeddings=True, show_progress_bar=False)
        labels = KMeans(min(self.clusters, len(np.unique(vectors, axis=0))), random_state=0).fit_predict(vectors)
        clusters = [(1 + np.flatnonzero(labels == label)).tolist()[: self.drafts] for label in np.unique(labels)]
        hops = [(place, *_named(passage, passages)) for place, passage in enumerate(passages)]
        drawn = sorted(itertools.product([0], *clusters), key=lambda places: (sum(places), sorted(places)))
        subsets = (tuple(passages[n] for n in sorted({n for place in places for n in hops[place]})) for places in drawn)
        return list(dict.fromkeys(subsets))[: self.drafts]

    def write(self, drafts: Sequence[Draft]) -> None:
        replies = self._drafter.generate([request_for(self._drafter, draft) for draft in drafts], log_probs=True)
        for draft, reply in zip(drafts, replies, strict=True):
            answer, _, rationale = reply.text.partition(BECAUSE)
            draft.answer = short_answer(replace(reply, text=answer)).text
            draft.rationale = rationale.strip("* \n") or _quoted(draft)
            # A sum would favour short rationales.
            draft.score = fmean(reply.log_probs or [0.0])

    def verify(self, drafts: Sequence[Draft]) -> None:
        """The verifier sees no passages."""
        asked = [Request(partial(_conclude, draft), (), draft.monologue.usage) for draft in drafts]
        consistency = self._verifier.log_likelihoods(asked, [draft.answer for draft in drafts])
        reflection = self._verifier.log_p_yes([Request(partial(_reflect, d), (), d.monologue.usage) for d in drafts])
        for draft, *scores in zip(drafts, consistency, reflection, strict=True):
            draft.score += sum(scores)


def gives_reasons(drafter: TextGenerator) -> bool:
    """Asking a T5 for reasons harms its answers, and one that is tuned to quote them misleads the verifier."""
    return bool(drafter.url) or not drafter.language_model.encoder_decoder


def request_for(drafter: TextGenerator, draft: Draft) -> Request:
    monologue = Monologue(question=draft.monologue.question, chosen=draft.passages)
    told = f"{_FORMAT}\n" if gives_reasons(drafter) else ""
    return Request(lambda show: told + answerer_prompt(monologue, show), draft.passages, draft.monologue.usage)


def _named(passage: Passage, passages: Sequence[Passage]) -> list[int]:
    """Returns the place of the best passage that this one names, if any."""
    own, names = profile_of(passage), (profile_of(other).name for other in passages)
    return [place for place, name in enumerate(names) if name != own.name and own.body.contains(name)][:1]


def _quoted(draft: Draft) -> str:
    """Where the drafter gives no reasons, each passage lends its sentence that bears most on the draft."""
    wanted = content_terms(draft.monologue.question.text)

    def bearing(sentence: str) -> tuple[bool, int]:
        return contains_phrase(sentence, draft.answer), len(wanted & content_terms(sentence))

    return " ".join(f"{p.heading}: {max(sentences_of(p), key=bearing, default='').strip()}" for p in draft.passages)


def _conclude(draft: Draft, _: Show) -> str:
    return f"Rationale: {draft.rationale}\nQuestion: {draft.monologue.question.text}\nShort answer:"


def _reflect(draft: Draft, _: Show) -> str:
    return (
        f"Rationale: {draft.rationale}\nQuestion: {draft.monologue.question.text}\nAnswer: {draft.answer}\n"
        "Does the rationale support this answer to the question? Reply yes or no."
    )
