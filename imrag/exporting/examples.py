"""Turns saved monologues back into the prompts that each role read, with the text that it wrote."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from imrag.evaluation.records import Record
from imrag.reasoner.actions import ANSWER_NOW, search_for
from imrag.reasoner.planner import Planner, action_before
from imrag.reasoner.role import Role
from imrag.types import Monologue, StopReason


def examples(records: Sequence[Record], roles: Mapping[str, object]) -> Iterator[dict[str, Any]]:
    """Yields a row for each valid action and each answer, in TRL's prompt-completion layout."""
    for record in records:
        monologue = record.monologue
        answers = [(monologue, monologue.answer)]
        written = {"questioner": _actions(monologue, isinstance(roles.get("questioner"), Planner)), "answerer": answers}
        for name, pairs in written.items():
            for state, text in pairs:
                if text is not None and isinstance(role := roles.get(name), Role):
                    yield {
                        "prompt": role.prompt(state).text,
                        "completion": text,
                        "role": name,
                        "id": monologue.question.id,
                        "question": monologue.question.text,
                        "gold_answer": record.gold and record.gold.answer,
                        "f1": record.figures.get("f1"),
                    }


def _actions(monologue: Monologue, plans: bool) -> list[tuple[Monologue, str | None]]:
    rounds = monologue.rounds
    actions = [(n, round_.thought, search_for(round_.query)) for n, round_ in enumerate(rounds) if round_.generated]
    if rounds and monologue.stop is StopReason.ANSWERED:
        actions.append((len(rounds), rounds[-1].note, ANSWER_NOW))
    if plans:
        return [(_before(monologue, n), action_before(monologue, n)) for n, _, _ in actions]
    return [(_before(monologue, n), f"thought: {thought} {text}" if thought else text) for n, thought, text in actions]


def _before(monologue: Monologue, number: int) -> Monologue:
    """Returns the monologue as it was before this round, when the last passage had no note yet."""
    rounds = monologue.rounds[:number]
    return Monologue(question=monologue.question, rounds=rounds[:-1] + [replace(r, note="") for r in rounds[-1:]])
