"""Builds the sentences that lead to a question's answer from its labels, for the critic to annotate."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

from imrag.data.hard_negatives import offers
from imrag.data.profiles import contains_phrase, profile_of, text_of
from imrag.data.splits import labels_of
from imrag.protocols import Retriever
from imrag.types import Example, Labels, Passage, Question

from .paths import search_after
from .tokens import CONTINUE, NO_RETRIEVAL, RETRIEVAL
from .transcript import Turn

# Of the questions that offer their own answer, the share that is answered outright.
_OUTRIGHT = 0.5


@dataclass(frozen=True, kw_only=True)
class Outline:
    question: Question
    labels: Labels
    hops: tuple[Turn, ...]
    """A supporting sentence from each gold passage, in the order in which a search finds them."""
    output: tuple[Turn, ...]
    """Some of the hops, then the answer."""


def outlines(examples: Sequence[Example], retriever: Retriever, *, depth: int, seed: int) -> list[Outline]:
    found = retriever.retrieve([search_after(example.question, ()) for example in examples], depth)
    made = []
    for example, labels, hits in zip(examples, labels_of(examples, with_gold_text=True), found, strict=True):
        ranks = {labels.key(hit.passage): rank for rank, hit in reversed(list(enumerate(hits)))}
        gold = sorted(labels.gold, key=lambda passage: ranks.get(labels.key(passage), depth))
        hops = tuple(Turn(decision=RETRIEVAL, passage=p, text=_key_sentence(p, labels, example)) for p in gold)
        output = _output(example.question, labels.answer, hops, random.Random(f"{seed} {example.question.id}"))
        made.append(Outline(question=example.question, labels=labels, hops=hops, output=output))
    return made


def _key_sentence(passage: Passage, labels: Labels, example: Example) -> str:
    """Picks a supporting sentence with the answer, or else one that names another gold passage."""
    marked = set() if example.cites_paragraphs else {n for t, n in labels.supporting_facts if t == passage.title}
    sentences = [text for n, text in enumerate(passage.sentences) if n in marked] or passage.sentences
    names = [profile_of(other).name for other in labels.gold if other != passage]
    best = max(
        sentences, key=lambda s: (contains_phrase(s, labels.answer), any(map(text_of(s).contains, names))), default=""
    )
    return " ".join(best.split()) or passage.heading


def _output(question: Question, answer: str, hops: tuple[Turn, ...], rng: random.Random) -> tuple[Turn, ...]:
    if offers(question, answer):
        return (*(() if rng.random() < _OUTRIGHT else hops), Turn(decision=NO_RETRIEVAL, text=answer))
    for count, hop in enumerate(hops[:-1], 1):
        if contains_phrase(hop.text, answer):
            return (*hops[:count], Turn(decision=CONTINUE, passage=hop.passage, text=answer))
    return (*hops[:-1], Turn(decision=RETRIEVAL, passage=hops[-1].passage, text=answer))
