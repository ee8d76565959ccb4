"""The roles of a monologue with notes: each action is a note on the last passage, then a sub-question."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile
from typing import Literal

from pydantic import PositiveInt

from imrag.data.profiles import contains_phrase, profile_of, text_of
from imrag.models.prompts import Show
from imrag.protocols import Action
from imrag.reasoner.actions import parse
from imrag.reasoner.answerer import Answerer
from imrag.reasoner.questioner import Demonstration, Questioner
from imrag.types import NOT_FOUND, Monologue, Passage, Round, Transition

_NAME = re.compile(r"(?<!^)\b[A-Z]\w+")
_YEAR = re.compile(r"(?<!\d)\d{3,4}(?!\d)")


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


def _noted(monologue: Monologue) -> list[Round]:
    """A note on the question itself is only a lead, and would read as its answer."""
    question = monologue.question.text.strip()
    return [r for r in monologue.rounds if r.kept and r.note and not r.rejected and r.query != question]


def _order_of_dates(rounds: Sequence[Round]) -> str | None:
    """Where two chains of notes each lead to a year, says which is the earlier. Small models compare numbers badly."""
    years: dict[str, int] = {}
    start = ""
    for before, round_ in zip([None, *rounds], rounds, strict=False):
        if before is None or not contains_phrase(round_.query, before.note):
            start = round_.kept[0].heading
        if round_.query.startswith("When ") and (year := _YEAR.search(round_.note)):
            years[start] = int(year[0])
    if not len(years) == len(set(years.values())) == 2:
        return None
    first, last = sorted(years, key=years.__getitem__)
    return f"First, earlier and older: {first}. Last, later and younger: {last}."


@dataclass(kw_only=True, eq=False)
class QuestionerWithNotes(Questioner):
    """Reads an excerpt of the last passage, and writes its own note on it."""

    max_prompt_tokens: PositiveInt = 288
    max_new_tokens: PositiveInt = 56
    passage_words: PositiveInt = 80
    """The excerpt's length."""

    def passages(self, monologue: Monologue) -> list[Passage]:
        question = monologue.question.text
        return [excerpt(p, f"{r.query} {question}", self.passage_words) for r in monologue.rounds[-1:] for p in r.kept]

    def render(self, monologue: Monologue, show: Show) -> str:
        lines = [f"question: {monologue.question.text}"]
        for round_ in monologue.rounds:
            lines.append(
                f"search: {'the question' if round_.query == monologue.question.text.strip() else round_.query}"
            )
            if round_.note:
                lines.append(f"thought: {round_.note}")
        if monologue.rounds:
            lines += [f"found: {show(passage)}" for passage in self.passages(monologue)] or ["found nothing"]
        return "\n".join([*lines, f"step {len(monologue.evidence) + 1}:"])

    def parse(self, text: str, monologue: Monologue, transition: Transition | None) -> Action:
        action = parse(text, transition)
        return replace(action, note=action.thought)

    def training_examples(self, steps: Demonstration) -> list[Sequence[Sequence[int]]]:
        """Stops where a target needs a name that its prompt lacks, which would teach the model to invent names."""

        def is_shown(step: tuple[Monologue, Action]) -> bool:
            state, action = step
            notes = [] if action.note in ("", NOT_FOUND) else [action.note]
            names = [*notes, *_NAME.findall(action.query or "")]
            return all(map(partial(contains_phrase, self.render(state, str)), names))

        return super().training_examples(list(takewhile(is_shown, steps)))


@dataclass(kw_only=True, eq=False)
class AnswererWithNotes(Answerer):
    """Reads the notes, and an excerpt of each passage."""

    passage_words: PositiveInt = 200
    """The length of all excerpts together."""
    order_dates: bool = False
    """Adds a note that says which of two years is the earlier."""
    template: Literal["instruction", "article"] = "instruction"
    """The prompt's wording. Under `instruction`, an untuned flan-t5-large often says "unanswerable"."""

    def _order(self, monologue: Monologue) -> str | None:
        return _order_of_dates(_noted(monologue)) if self.order_dates else None

    def passages(self, monologue: Monologue) -> list[Passage]:
        if self._order(monologue):
            # The notes settle it, and the passages' other dates would only distract.
            return []
        asked = {passage: f"{r.query} {r.note}" for r in monologue.rounds for passage in r.kept}
        evidence, question = monologue.evidence, monologue.question.text
        return [excerpt(p, f"{question} {asked.get(p, '')}", self.passage_words // len(evidence)) for p in evidence]

    def render(self, monologue: Monologue, show: Show) -> str:
        shown, question = [show(passage) for passage in self.passages(monologue)], monologue.question.text
        noted = [*(f"{round_.query} {round_.note}" for round_ in _noted(monologue)), self._order(monologue)]
        notes = [f"Note: {note}" for note in noted if note]
        if self.template == "article":
            return "Article: " + "\n".join([*shown, *notes, f"Now answer this question: {question}"])
        task = "Answer the question from the passages." if monologue.evidence else "Answer the question."
        evidence = [f"Passage: {passage}" for passage in shown]
        return "\n".join([task, *evidence, *notes, f"Question: {question}", "Short answer:"])
