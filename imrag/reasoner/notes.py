"""The roles of a monologue with notes: each action is a note on the last passage, then a sub-question."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from pydantic import PositiveInt

from imrag.data.profiles import profile_of, text_of
from imrag.models.prompts import Show
from imrag.reasoner.actions import Action
from imrag.reasoner.answerer import Answerer
from imrag.reasoner.questioner import Questioner
from imrag.types import Monologue, Passage

_YEAR = re.compile(r"\b\d{3,4}\b")


def excerpt(passage: Passage, wanted: str, words: int) -> Passage:
    """Keeps the first sentence, which says what the passage is about, and those with most of the wanted terms."""
    profile = profile_of(passage)
    terms = text_of(wanted).terms - profile.name.terms
    ranked = sorted(range(len(passage.sentences)), key=lambda n: (n > 0, -profile.sentences[n].share_of(terms)))
    kept: list[int] = []
    for number in ranked:
        size = len(passage.sentences[number].split())
        if size <= words or len(kept) < 2:
            kept.append(number)
            words -= size
    return replace(passage, sentences=tuple(passage.sentences[number] for number in sorted(kept)))


def with_order(notes: Sequence[str]) -> list[str]:
    """Where just two notes give a year, says which is the earlier. Small models compare numbers badly."""
    years = {place: int(year[0]) for place, note in enumerate(notes) if (year := _YEAR.search(note))}
    if not len(years) == len(set(years.values())) == 2:
        return list(notes)
    first, last = sorted(years, key=years.__getitem__)
    marks = {first: " (first, earlier, older)", last: " (last, later, younger)"}
    return [note + marks.get(place, "") for place, note in enumerate(notes)]


@dataclass(kw_only=True, eq=False)
class QuestionerWithNotes(Questioner):
    """Its prompt holds the last passage alone, so it hardly grows with the rounds."""

    takes_notes = True
    passage_words: PositiveInt = 80

    def passages(self, monologue: Monologue) -> list[Passage]:
        question = monologue.question.text
        return [excerpt(p, f"{r.query} {question}", self.passage_words) for r in monologue.rounds[-1:] for p in r.kept]

    def render(self, monologue: Monologue, show: Show) -> str:
        lines = [f"question: {monologue.question.text}"]
        for round_ in monologue.rounds:
            lines.append(
                f"search: {'the question' if round_.query == monologue.question.text.strip() else round_.query}"
            )
            lines += [f"thought: {round_.note}"] * bool(round_.note)
        if monologue.rounds:
            lines += [f"found: {show(passage)}" for passage in self.passages(monologue)] or ["found nothing"]
        return "\n".join([*lines, f"step {len(monologue.evidence) + 1}:"])

    def act(self, monologues: Sequence[Monologue], temperature: float = 0.0) -> list[Action]:
        return [replace(action, note=action.thought) for action in super().act(monologues, temperature)]


@dataclass(kw_only=True, eq=False)
class AnswererWithNotes(Answerer):
    """It reads the sentences that matter, and the notes. The passages share `passage_words` equally."""

    passage_words: PositiveInt = 200
    order_dates: bool = False

    def passages(self, monologue: Monologue) -> list[Passage]:
        asked = {passage: f"{r.query} {r.note}" for r in monologue.rounds for passage in r.kept}
        evidence, question = monologue.evidence, monologue.question.text
        return [excerpt(p, f"{question} {asked.get(p, '')}", self.passage_words // len(evidence)) for p in evidence]

    def render(self, monologue: Monologue, show: Show) -> str:
        evidence = [f"Passage: {show(passage)}" for passage in self.passages(monologue)]
        question = monologue.question.text
        # A note on the question itself is only a lead, and would read as its answer.
        noted = [r for r in monologue.rounds if r.note and not r.rejected and r.query != question.strip()]
        texts = [round_.note for round_ in noted]
        texts = with_order(texts) if self.order_dates and " or " in question else texts
        notes = [f"Note: {round_.query} {text}" for round_, text in zip(noted, texts, strict=True)]
        task = "Answer the question from the passages." if evidence else "Answer the question."
        return "\n".join([task, *evidence, *notes, f"Question: {question}", "Short answer:"])
