"""Turns saved monologues back into the prompts that each role read, with the text that it wrote."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

from imrag.evaluation.records import Record
from imrag.protocols import Action
from imrag.reasoner.questioner import Questioner, notes_so_far
from imrag.reasoner.reasoner import Reasoner
from imrag.types import Monologue, StopReason


def examples(records: Sequence[Record], roles: Mapping[str, object]) -> Iterator[dict[str, Any]]:
    """Yields a row for each valid action and each answer, in TRL's prompt-completion layout."""
    for record in records:
        monologue = record.monologue
        written = {
            "questioner": _actions(monologue, roles.get("questioner")),
            "answerer": [(monologue, monologue.answer)],
        }
        for name, pairs in written.items():
            for state, text in pairs:
                if text is not None and isinstance(role := roles.get(name), Reasoner):
                    yield {
                        "prompt": role.prompt(state).text,
                        "completion": text,
                        "role": name,
                        "id": monologue.question.id,
                        "question": monologue.question.text,
                        "gold_answer": record.gold and record.gold.answer,
                        "f1": record.metrics.get("f1"),
                    }


def _actions(monologue: Monologue, questioner: object) -> list[tuple[Monologue, str | None]]:
    rounds = monologue.rounds
    actions = {n: Action(query=r.query, thought=r.thought) for n, r in enumerate(rounds) if r.generated}
    if rounds and monologue.stop is StopReason.ANSWERED:
        actions[len(rounds)] = Action(comparison=monologue.comparison, answer=monologue.answer)
    written: list[tuple[Monologue, str | None]] = []
    for number, action in actions.items() if isinstance(questioner, Questioner) else ():
        state = _before(monologue, number)
        for last in rounds[:number][-1:]:
            action = replace(action, note=last.note, followed=last.followed)
        written.append((state, cast(Questioner, questioner).format(_with_marks(action, state), state)))
    return written


def _with_marks(action: Action, state: Monologue) -> Action:
    """Puts `#1` in place of the first note, and so on, except within the question itself."""
    question = state.question.text.strip()
    own, asked, rest = (action.query or "").partition(question)
    for mark, note in sorted(enumerate(notes_so_far(state, action), 1), key=lambda pair: -len(pair[1])):
        own = re.sub(rf"(?<![\w#]){re.escape(note)}(?!\w)", f"#{mark}", own)
    return replace(action, query=action.query and own + asked + rest)


def _before(monologue: Monologue, number: int) -> Monologue:
    """Returns the monologue as it was before this round, when the last passage had no note yet."""
    rounds = monologue.rounds[:number]
    return Monologue(question=monologue.question, rounds=rounds[:-1] + [replace(r, note="") for r in rounds[-1:]])
