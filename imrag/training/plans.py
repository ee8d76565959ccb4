"""Builds the Planner's example monologues for the warm-up. The labels stand in for the Refiner and its reader."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import replace

from imrag.data.profiles import holds, short_name_of
from imrag.protocols import Retriever
from imrag.reasoner.actions import ANSWER_NOW, search_for
from imrag.reasoner.chains import compared
from imrag.reasoner.comparisons import COMPARISONS
from imrag.reasoner.planner import SECOND, THE_QUESTION, Planner
from imrag.training.gold_rounds import GoldRound, gold_rounds
from imrag.types import NOT_FOUND, Example, Hit, Monologue, Passage, Question, Reading, Round

_CANDIDATES = 6
# Four in five questions about dates ask for the earlier one.
_RARE_REPEATS = 3
# Where a wrong passage is shown, the gold one is first, second or missing this often. The first is the commonest, as
# it is with a trained Refiner: the others are taught so that PPO can try them.
_GOLD_PLACES = {0: 0.6, 1: 0.28, None: 0.12}


def demonstrate(
    examples: Sequence[Example],
    retriever: Retriever,
    planner: Planner,
    *,
    wrong_share: float,
    one_hop_share: float,
    seed: int,
) -> list[tuple[Sequence[int], Sequence[int]]]:
    """Returns (prompt ids, target ids). For `one_hop_share` of the questions, a hop is also asked by itself."""
    rng = random.Random(f"{seed} {examples[0].question.id}")
    pairs: list[tuple[Sequence[int], Sequence[int]]] = []
    for example in examples:
        rounds = gold_rounds(example, retriever, _CANDIDATES)
        plans = [(example.question, rounds)] if rounds else []
        if rounds and rounds[0].labels.steps and rng.random() < one_hop_share:
            alone = rng.choice(rounds)
            question = replace(example.question, text=alone.search.query)
            plans.append((question, [replace(alone, hop=replace(alone.hop, question=question.text))]))
        for question, hops in plans:
            pairs += [(planner.prompt(m).ids, planner.target(a)) for m, a in actions(question, hops, wrong_share, rng)]
    return pairs


def actions(
    question: Question, rounds: Sequence[GoldRound], wrong_share: float, rng: random.Random
) -> Iterator[tuple[Monologue, str]]:
    """Yields each state with its action."""
    monologue, choice, note = Monologue(question=question), "", ""

    def act(action: str) -> Iterator[tuple[Monologue, str]]:
        yield replace(monologue, rounds=list(monologue.rounds)), f"{choice}, {action}" if choice else action
        monologue.rounds[-1:] = [replace(r, note=note, followed=int(choice == SECOND)) for r in monologue.rounds[-1:]]

    def show(gold: GoldRound, answers: Sequence[tuple[Passage, str]], best: float) -> None:
        hits = [Hit(passage=p, score=best - n, reading=Reading(answer=said)) for n, (p, said) in enumerate(answers)]
        kept = tuple(hit.passage for hit in hits)
        monologue.rounds.append(Round(query=gold.search.query, candidates=tuple(hits), kept=kept))

    for gold in rounds:
        search = search_for(gold.hop.question.replace(question.text.strip(), THE_QUESTION))
        yield from act(search)
        right, wrong = (gold.hop.passage, gold.note), [(p, short_name_of(p)) for p in gold.wrong]
        shown, best, choice = [right], rng.gauss(2, 2), ""
        if wrong and rng.random() < wrong_share:
            (place,) = rng.choices(list(_GOLD_PLACES), list(_GOLD_PLACES.values()))
            if place is None:
                show(gold, wrong[: rng.randint(1, 2)], -1.0)
                choice = note = NOT_FOUND
                yield from act(search)
            else:
                shown, best = [wrong[0], right] if place else [right, wrong[0]], rng.gauss(0, 2)
            choice = SECOND if place else ""
        show(gold, shown, best)
        note = gold.note
    noted = replace(monologue.rounds[-1], note=note, followed=int(choice == SECOND))
    comparison = _comparison(replace(monologue, rounds=[*monologue.rounds[:-1], noted]), rounds[-1])
    closing = next(act(f"{ANSWER_NOW}: {comparison}" if comparison else ANSWER_NOW))
    yield from [closing] * (_RARE_REPEATS if comparison in ("later", "longer") else 1)


def _comparison(monologue: Monologue, last: GoldRound) -> str | None:
    """Returns the one that gives the right answer. The labels do not name it."""
    answer = last.labels.answer
    if answer.lower() in ("yes", "no"):
        return "same" if last.labels.triples else None
    lifetimes = last.hop.question.endswith(" live?")
    for comparison in (name for name in COMPARISONS if (name == "longer") == lifetimes and name != "same"):
        given = compared(replace(monologue, comparison=comparison))
        if given and (holds(given, answer) or holds(answer, given)):
            return comparison
    return None
