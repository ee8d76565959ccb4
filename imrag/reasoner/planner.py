"""A Questioner that reads no passage: the Refiner's reader gives it the answers that its best passages hold."""

import re
from dataclasses import dataclass, replace

from pydantic import NonNegativeFloat, PositiveInt

from imrag.data.profiles import short_name_of
from imrag.models.prompts import Show
from imrag.protocols import Action
from imrag.reasoner.actions import ANSWER_NOW, filled, parse, search_for
from imrag.reasoner.comparisons import COMPARISONS
from imrag.reasoner.questioner import Questioner, notes_so_far
from imrag.types import NOT_FOUND, Hit, Monologue, Passage, Round, Transition

THE_QUESTION = "the question"
SECOND = "second"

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
    """Reads no passage, but the answers that the Refiner's reader found.

    An action may first pass over the best passage, with "second," or "not found,". Then it searches or ends.

    In a query, `#1` stands for the first note and "the question" for the question, so that neither is copied out.
    "answer now: earlier" asks for a comparison of the notes.
    """

    follows_runners_up = True

    max_prompt_tokens: PositiveInt = 384
    margin: NonNegativeFloat = 1.5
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

    def parse(self, text: str, monologue: Monologue, transition: Transition | None = None) -> Action:
        parts = _ACTION.fullmatch(text.strip())
        assert parts is not None
        comparison = parts["comparison"] if parts["comparison"] in COMPARISONS else None
        action = replace(parse(parts["act"], transition), comparison=comparison)
        for last in monologue.rounds[-1:]:
            hits = offered(last, self.margin)
            place = int(parts["choice"] == SECOND and len(hits) > 1)
            note = NOT_FOUND if parts["choice"] == NOT_FOUND or not hits else note_on(hits[place])
            action = replace(action, note=note, followed=place)
        if action.query is None:
            return action
        # A mark that stands for no note is left out. The question goes in last, since it may hold a "#1" of its own.
        query = filled(action.query, [*notes_so_far(monologue, action), *[""] * 9]).strip(": ")
        if action.query.endswith(THE_QUESTION):
            query = query.removesuffix(THE_QUESTION) + monologue.question.text.strip()
        return replace(action, query=query or monologue.question.text.strip())

    def format(self, action: Action, monologue: Monologue) -> str:
        choice = f"{NOT_FOUND}, " if action.note == NOT_FOUND else f"{SECOND}, " if action.followed else ""
        if action.query is None:
            return choice + (f"{ANSWER_NOW}: {action.comparison}" if action.comparison else ANSWER_NOW)
        return choice + search_for(action.query.replace(monologue.question.text.strip(), THE_QUESTION))
