"""A Questioner that reads no passage: the Refiner's reader gives it the answers that its best passages hold."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from pydantic import NonNegativeFloat

from imrag.data.profiles import short_name_of
from imrag.models.prompts import Show
from imrag.reasoner.actions import ANSWER_NOW, Action, filled, parse, search_for
from imrag.reasoner.comparisons import COMPARISONS
from imrag.reasoner.questioner import Questioner
from imrag.types import NOT_FOUND, Hit, Monologue, Passage, Round, Transition

THE_QUESTION = "the question"
SECOND = "second"

_MARGIN = 1.5
_ACTION = re.compile(
    rf"(?:(?P<choice>{SECOND}|{NOT_FOUND}),\s*)?(?P<act>.*?)(?:(?<=answer now):\s*(?P<comparison>\w+))?", re.DOTALL
)


def note_on(hit: Hit) -> str:
    """Without a reader, a passage's name is the best lead that it gives."""
    return (hit.reading and hit.reading.answer) or short_name_of(hit.passage)


def offered(round_: Round, margin: float) -> list[Hit]:
    hits = round_.candidates[: min(2, len(round_.kept))]
    return [hit for hit in hits if hit is hits[0] or (hit.reading and hit.score > hits[0].score - margin)]


@dataclass(kw_only=True, eq=False)
class Planner(Questioner):
    """An action may first pass over the best passage, with "second," or "not found,". Then it searches or ends.

    In a query, `#1` stands for the first note and "the question" for the question, so that neither is copied out.
    "answer now: earlier" asks for a comparison of the notes.
    """

    takes_notes = True
    margin: NonNegativeFloat = _MARGIN
    """A runner-up is offered if its log-odds are this close to the best passage's."""

    def passages(self, monologue: Monologue) -> list[Passage]:
        return []

    def render(self, monologue: Monologue, show: Show) -> str:
        question, notes = monologue.question.text.strip(), 0
        lines = [f"question: {question}"]
        for round_ in monologue.rounds:
            lines.append(f"search: {round_.query.replace(question, THE_QUESTION)}")
            notes += not round_.rejected
            if round_.note:
                lines.append(NOT_FOUND if round_.rejected else f"#{notes}: {round_.note}")
        for last in monologue.rounds[-1:]:
            lines += [
                f"{label}: {note_on(hit)} ({hit.passage.heading}){' unsure' * (hit.score < 0)}"
                for label, hit in zip((f"#{notes}", "or"), offered(last, self.margin), strict=False)
            ]
        return "\n".join([*lines, f"step {notes + 1}:"])

    def act(self, monologues: Sequence[Monologue], temperature: float = 0.0) -> list[Action]:
        written = self.write(monologues, temperature)
        return [
            read_action(text, m, transition, self.margin)
            for m, (text, transition) in zip(monologues, written, strict=True)
        ]


def read_action(
    text: str, monologue: Monologue, transition: Transition | None = None, margin: float = _MARGIN
) -> Action:
    parts = _ACTION.fullmatch(text.strip())
    assert parts is not None
    comparison = parts["comparison"] if parts["comparison"] in COMPARISONS else None
    action = replace(parse(parts["act"], transition), comparison=comparison)
    for last in monologue.rounds[-1:]:
        hits = offered(last, margin)
        place = int(parts["choice"] == SECOND and len(hits) > 1)
        note = NOT_FOUND if parts["choice"] == NOT_FOUND or not hits else note_on(hits[place])
        action = replace(action, note=note, followed=place)
    if action.query is None:
        return action
    notes = [
        note for note in (*(round_.note for round_ in monologue.rounds), action.note) if note not in ("", NOT_FOUND)
    ]
    # A mark that stands for no note is left out. The question goes in last, since it may hold a "#1" of its own.
    query = filled(action.query, [*notes, *[""] * 9]).strip(": ")
    if action.query.endswith(THE_QUESTION):
        query = query.removesuffix(THE_QUESTION) + monologue.question.text.strip()
    return replace(action, query=query or monologue.question.text.strip())


def action_before(monologue: Monologue, number: int) -> str:
    """Writes the action that led to this round or, after the last, that ended the search."""
    before = monologue.rounds[:number]
    choice = "".join(f"{NOT_FOUND if r.rejected else SECOND}, " for r in before[-1:] if r.rejected or r.followed)
    if number == len(monologue.rounds):
        return choice + ANSWER_NOW + (f": {monologue.comparison}" if monologue.comparison else "")
    query = monologue.rounds[number].query.replace(monologue.question.text.strip(), THE_QUESTION)
    marks = {r.note: f"#{mark}" for mark, r in enumerate((r for r in before if not r.rejected), 1)}
    for note in sorted(marks, key=len, reverse=True):
        query = re.sub(rf"(?<![\w#]){re.escape(note)}(?!\w)", marks[note], query)
    return choice + search_for(query)
