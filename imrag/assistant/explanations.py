"""Answers how, why and list questions with the documents' own sentences, whole."""

import re
from dataclasses import replace

from imrag.data.profiles import profile_of, text_of
from imrag.data.text import content_terms
from imrag.reasoner.citations import needed_sentences
from imrag.types import Monologue, Passage

_EXPLAINING = re.compile(
    r"(?:(?:and|so|but),? )?(why\b|how (?:do|does|did|is|are|was|were|can|could|should|would|will|to|come)\b"
    r"|list\b|describe\b|explain\b|what (?:happens|are the steps)\b)",
    re.IGNORECASE,
)
_ENUMERATION = re.compile(r"\w, \D.*(, | and | or )\w|(^|\s)[-*•] .* [-*•] ")
_ITEM = re.compile(r"\s*([-*•–]|\d+[.)]) ")
_ENDED = re.compile(r"[.!][^\w\s]*\d*$|[,;]$")
_NEEDED = 0.5


def explained(monologue: Monologue) -> Monologue:
    """Returns the monologue with whole sentences as its answer, where a few words would not do."""
    answer, question = monologue.answer, monologue.question.text.strip()
    wants_more = _EXPLAINING.match(question) or monologue.answer_cut or _ENUMERATION.search(answer or "")
    if not (answer and wants_more and (anchor := _anchor(monologue))):
        return monologue
    passage, first = anchor
    numbers = range(first, _end(monologue, passage, first))
    # A citation names its passage by title, which the passages of a document share.
    others = {p.title: p for p, _ in needed_sentences(monologue) if p.title != passage.title and p in monologue.trail}
    cited = [(p.title, n) for p, n in needed_sentences(monologue) if p in others.values()]
    return replace(
        monologue,
        answer=" ".join(" ".join(passage.sentences[n] for n in numbers).split()),
        answer_cut=False,
        answer_log_prob=None,
        chosen=(*others.values(), passage),
        citations=[*cited, *((passage.title, n) for n in numbers)],
    )


def _anchor(monologue: Monologue) -> tuple[Passage, int] | None:
    """Returns the sentence that holds most of the short answer, and then most of the question."""
    given, wanted = text_of(monologue.answer or "").terms, content_terms(monologue.question.text)
    shares = {
        (p.whole, n): (sentence.share_of(given), sentence.share_of(frozenset(wanted)))
        for p in monologue.evidence
        for n, sentence in enumerate(profile_of(p.whole).sentences)
    }
    return max((place for place in shares if shares[place][0]), key=shares.__getitem__, default=None)


def _end(monologue: Monologue, passage: Passage, first: int) -> int:
    """Goes on through what a sentence leaves open, the rest of the answer, and what the reader marked."""
    hits = (hit for round_ in monologue.rounds for hit in round_.candidates if hit.passage == passage)
    support = next((hit.reading.support for hit in hits if hit.reading), ())
    sentences, profiles = passage.sentences, profile_of(passage).sentences
    missing = text_of(monologue.answer or "").terms - profiles[first].terms
    announced = False
    for number in range(first + 1, len(sentences)):
        last = sentences[number - 1].rstrip()
        announced |= last.endswith(":")
        follows = announced if _ITEM.match(sentences[number]) else not _ENDED.search(last)
        if not (follows or missing & profiles[number].terms or sum(support[number : number + 1]) >= _NEEDED):
            return number
        missing -= profiles[number].terms
    return len(sentences)
