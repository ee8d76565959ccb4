"""A monologue with notes that needs no training: a rule writes the sub-questions, and the Answerer the notes.

The rule finds the description in the question that a passage resolves, and puts the name in its place. So "Where does
the leader of Project Heron work?" becomes "Where does Zogen Nibal work?".
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from imrag.data.profiles import contains_phrase, profile_of, short_name_of, terms_in
from imrag.data.text import content_terms, terms
from imrag.protocols import Action, Answering
from imrag.reasoner.leads import new_names
from imrag.types import NOT_FOUND, Monologue, Passage, Question, Round

_LONGEST_NAME = 6
_CONFIDENT = -0.7
_STRANDED = ("against", "by", "from", "on", "to", "with")


@dataclass(kw_only=True)
class Substitution:
    """Needs no training: a rule puts a name in place of its description."""

    answerer: Answering | None

    def act(self, monologues: Sequence[Monologue], temperature: float = 0.0) -> list[Action]:
        readings = [_reading(monologue) for monologue in monologues]
        if self.answerer is not None:
            self.answerer.answer([reading for reading in readings if reading is not None])
        for monologue, reading in zip(monologues, readings, strict=True):
            if reading is not None and (used := reading.usage).prompts:
                monologue.usage.count(used.prompt_tokens, used.generated_tokens, trimmed=bool(used.trimmed_prompts))
        return [_next(monologue, reading) for monologue, reading in zip(monologues, readings, strict=True)]


def _open(question: str, passages: Sequence[Passage]) -> set[str]:
    return content_terms(question) - terms_in(passages)


def _description(question: str, passage: Passage) -> tuple[str, str, str] | None:
    """Splits the question around the phrase from "the" that the passage matches best, if more remains to be found."""
    words, known = question.rstrip(" ?").split(), profile_of(passage).body.terms
    gains = [sum(1 if term in known else -1 for term in content_terms(word)) for word in words]
    # The noun after "the" is mostly a general one, which the passage need not hold.
    spans = [
        (sum(gains[start + 2 : end]) + max(0, gains[start + 1]), start, end)
        for start, word in enumerate(words)
        if word.lower() == "the"
        for end in range(start + 3, len(words) + 1)
        if gains[end - 1] > 0
    ]
    gain, start, end = max(spans, key=lambda span: (span[0], -span[1], span[2]), default=(0, 0, 0))
    end += end < len(words) and words[end] in _STRANDED and not content_terms(" ".join(words[end:]))
    before, phrase, after = (" ".join(part) for part in (words[:start], words[start:end], words[end:]))
    return (before, phrase, after) if gain >= 2 and _open(f"{before} {after}", [passage]) else None


def _earlier(monologue: Monologue) -> list[Round]:
    return [round_ for round_ in monologue.rounds[:-1] if not round_.rejected]


def _closes_a_word(monologue: Monologue) -> bool:
    known = [passage for round_ in _earlier(monologue) for passage in round_.kept]
    return _open(monologue.question.text, known) != _open(monologue.question.text, monologue.evidence)


def _adds_something(monologue: Monologue) -> bool:
    """A later passage must have to do with what is known, and hold a word that was still open.

    A new document that holds a noted name need not, since it may put the fact in other words.
    """
    last, earlier = monologue.rounds[-1], _earlier(monologue)
    if not last.kept or not earlier:
        return bool(last.kept)
    found, known = profile_of(last.kept[0]), [profile_of(p).name.terms for round_ in earlier for p in round_.kept]
    noted = [frozenset(terms(round_.note)) for round_ in earlier if round_.note]
    is_named = any(name and name <= found.body.terms for name in noted or known)
    if noted and is_named and found.name.terms not in known and noted[-1] not in known:
        return True
    return (is_named or found.name.terms <= set(terms(monologue.question.text))) and _closes_a_word(monologue)


def _reading(monologue: Monologue) -> Monologue | None:
    """Returns what the Answerer should be asked about the last passage alone."""
    if not monologue.rounds or not _adds_something(monologue):
        return None
    last = monologue.rounds[-1]
    if not _open(last.query, last.kept) and len(monologue.rounds) == 1:
        return None
    parts = _description(last.query, last.kept[0])
    asked = Question(id=monologue.question.id, text=f"What is {parts[1]}?" if parts else last.query)
    return Monologue(question=asked, rounds=[Round(query=asked.text, candidates=(), kept=last.kept)])


def _next(monologue: Monologue, reading: Monologue | None) -> Action:
    if not monologue.rounds:
        return Action(query=monologue.question.text)
    last = monologue.rounds[-1]
    if not _adds_something(monologue):
        return Action(query=last.query if last.kept else None, note=NOT_FOUND)
    if reading is None:
        return Action(query=None)
    passage, answer = last.kept[0], reading.answer or ""
    note, still_open = answer if contains_phrase(str(passage), answer) else "", _open(last.query, monologue.evidence)
    if (parts := _description(last.query, passage)) and (name := _name(monologue, passage, note)):
        return Action(query=f"{parts[0]} {name} {parts[2]}".strip() + "?" if still_open else None, note=name)
    # A question seldom has just the words of its passages, so one may stay open for each.
    is_confident = note and (reading.answer_log_prob or 0) > _CONFIDENT
    is_sure = is_confident or (len(monologue.evidence) > 1 and _closes_a_word(monologue))
    query = None if len(still_open) <= (len(monologue.evidence) if is_sure else 0) else last.query
    # On the question itself, a note would be taken for the name that a description stands for.
    return Action(query=query, note=note if last.query != monologue.question.text.strip() else "")


def _name(monologue: Monologue, passage: Passage, note: str) -> str:
    """Prefers the Answerer's word, then the passage's own title, then the new names in its best sentences."""
    asked, title = set(terms(monologue.question.text)), short_name_of(passage)
    names = " ".join(dict.fromkeys(new_names(monologue)))
    for name in (title if contains_phrase(note, title) else re.sub(r"[`*~]_?", "", note), title, names):
        if len(name.split()) <= _LONGEST_NAME and set(terms(name)) - asked:
            return name
    return ""
