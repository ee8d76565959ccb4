"""Builds example monologues with notes for the warm-up, from the hops of training questions."""

import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from imrag.data.profiles import holds
from imrag.data.splits import labels_of
from imrag.data.text import words
from imrag.protocols import SearchingAgent
from imrag.reasoner.actions import ANSWER_NOW, filled, search_for
from imrag.reasoner.notes import QuestionerWithNotes
from imrag.training.hops import hops_of
from imrag.training.spans import STEM, as_shown
from imrag.types import NOT_FOUND, Example, Labels, Monologue, Passage, Question, Round

_NAME = re.compile(r"(?<!^)\b[A-Z]\w+")


def demonstrate(
    examples: Sequence[Example],
    agent: SearchingAgent,
    questioner: QuestionerWithNotes,
    *,
    wrong_share: float,
    seed: int,
) -> list[tuple[Sequence[int], Sequence[int]]]:
    """Returns (prompt ids, target ids) along each question's hops."""
    return [
        (questioner.prompt(monologue).ids, questioner.target(action))
        for example, labels in zip(examples, labels_of(examples, with_gold_text=True), strict=True)
        for monologue, action in actions(example.question, labels, agent, questioner, wrong_share, seed)
    ]


def actions(
    question: Question,
    labels: Labels,
    agent: SearchingAgent,
    questioner: QuestionerWithNotes,
    wrong_share: float,
    seed: int,
) -> Iterator[tuple[Monologue, str]]:
    """Yields each state with its action, until one would need a name that its prompt does not show.

    Before `wrong_share` of the gold passages, the Questioner is shown the Retriever's best wrong one.
    """
    rng, monologue = random.Random(f"{seed} {question.id}"), Monologue(question=question)
    notes: list[str] = []

    def candidates(query: str) -> list[Passage]:
        trial = replace(monologue, rounds=list(monologue.rounds))
        agent.play_round([trial], [query])
        shown = [passage for round_ in monologue.rounds for passage in round_.kept]
        return [hit.passage for hit in trial.rounds[-1].candidates if hit.passage not in shown]

    def act(note: str, query: str | None, kept: tuple[Passage, ...] = ()) -> Iterator[tuple[Monologue, str]]:
        yield monologue, f"{f'thought: {note} ' * bool(note)}{ANSWER_NOW if query is None else search_for(query)}"
        if note:
            monologue.rounds[-1] = replace(monologue.rounds[-1], note=note)
        monologue.rounds.append(Round(query=query or "", candidates=(), kept=kept))

    hops = hops_of(question.text, labels, next((p for p in candidates(question.text)[:1] if p in labels.gold), None))
    note: str | None = ""
    for number, hop in enumerate(hops):
        query = filled(hop.question, notes)
        visible = {word[:STEM] for word in words(questioner.prompt(monologue).text)}
        if note is None or any(word[:STEM] not in visible for word in words(" ".join(_NAME.findall(query)))):
            return
        if rng.random() < wrong_share and len(monologue.rounds) + len(hops) - number < agent.max_rounds:
            # One that holds the answer all the same is not wrong.
            wrong = [p for p in candidates(query) if labels.key(p) not in labels.keys and not holds(str(p), hop.answer)]
            if wrong:
                yield from act(note, query, (wrong[0],))
                note = NOT_FOUND
        yield from act(note, query, (hop.passage,))
        note = as_shown(hop.answer, " ".join(map(str, questioner.passages(monologue))))
        notes.append(note or "")
    if note:
        yield from act(note, None)
