"""The warm-up: supervised fine-tuning of the Questioner on monologues that follow the labels' hops."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from imrag.data.profiles import contains_phrase, short_name_of
from imrag.protocols import Action, Retriever
from imrag.reasoner.chains import compared
from imrag.reasoner.comparisons import COMPARISONS
from imrag.reasoner.questioner import Questioner
from imrag.runtime.chunks import in_chunks
from imrag.runtime.ranges import Fraction
from imrag.training.hf_trainer import Schedule, Training
from imrag.training.supervised.fine_tuning import Pair, fine_tune
from imrag.training.supervised.gold_rounds import GoldRound, gold_rounds
from imrag.training.supervised.mixing import mixed
from imrag.types import NOT_FOUND, Example, Hit, Monologue, Passage, Question, Reading, Round

_CANDIDATES, _CHUNK = 6, 64
# A benchmark with fewer questions than it is to give repeats them this often at most.
_REPEATS = 3
# Four in five questions about dates ask for the earlier one.
_RARE_REPEATS = 3
# Where a wrong passage is shown, the gold one is first, second or missing this often. The first is the commonest, as
# it is with a trained Refiner: the others are taught so that PPO can try them.
_GOLD_PLACES = {0: 0.6, 1: 0.28, None: 0.12}


@dataclass(frozen=True, kw_only=True)
class WarmUp(Schedule):
    """The Questioner imitates monologues in which the labels stand in for the Refiner and its reader."""

    learning_rate: PositiveFloat = 2e-3
    batch_size: PositiveInt = 16
    wrong_share: Fraction = 0.2
    """The share of hops that meet a wrong passage."""
    one_hop_share: Fraction = 0.12
    """The share of decomposed questions of which one step is also asked by itself."""
    questions: dict[str, NonNegativeInt] | None = None
    """How many to take of each benchmark. One that is not named gives all."""

    def chosen(self, examples: Sequence[Example]) -> Sequence[Example]:
        return examples if self.questions is None else mixed(examples, self.questions, _REPEATS)

    def fit(
        self, questioner: Questioner, retriever: Retriever, train: Sequence[Example], seed: int, out: Path, work: Path
    ) -> dict[str, Any]:
        build = partial(self.examples, questioner=questioner, retriever=retriever, seed=seed)
        pairs = [
            *in_chunks(self.chosen(train), build, size=_CHUNK, folder=work / "examples", label="Example monologues")
        ]
        loss = fine_tune(questioner.language_model, pairs, Training("Warm-up", self, seed, out, work))
        return {"examples": len(pairs), "loss": loss}

    def examples(self, chunk: Sequence[Example], questioner: Questioner, retriever: Retriever, seed: int) -> list[Pair]:
        rng = random.Random(f"{seed} {chunk[0].question.id}")
        pairs: list[Pair] = []
        for example in chunk:
            rounds = gold_rounds(example, retriever, _CANDIDATES)
            plans = [(example.question, rounds)] if rounds else []
            if rounds and rounds[0].labels.steps and rng.random() < self.one_hop_share:
                alone = rng.choice(rounds)
                question = replace(example.question, text=alone.search.query)
                hop, labels = replace(alone.hop, question=question.text), replace(alone.labels, answer=alone.note)
                plans.append((question, [replace(alone, hop=hop, labels=labels)]))
            for question, hops in plans:
                steps = demonstrate(question, hops, self.wrong_share, rng, runners_up=questioner.follows_runners_up)
                pairs += questioner.training_examples(list(steps))
        return pairs


def demonstrate(
    question: Question, rounds: Sequence[GoldRound], wrong_share: float, rng: random.Random, *, runners_up: bool
) -> Iterator[tuple[Monologue, Action]]:
    """Yields each state with its action. Without `runners_up`, a round shows one passage."""
    monologue, followed, note = Monologue(question=question), 0, ""

    def noted() -> list[Round]:
        place = followed if runners_up else None
        return monologue.rounds[:-1] + [replace(r, note=note, followed=place) for r in monologue.rounds[-1:]]

    def search(gold: GoldRound) -> tuple[Monologue, Action]:
        state, monologue.rounds = replace(monologue), noted()
        return state, Action(query=gold.hop.question, note=note, followed=followed)

    def show(gold: GoldRound, answers: Sequence[tuple[Passage, str]], best: float) -> None:
        hits = [Hit(passage=p, score=best - n, reading=Reading(answer=said)) for n, (p, said) in enumerate(answers)]
        kept = tuple(hit.passage for hit in (hits if runners_up else hits[:1]))
        monologue.rounds.append(Round(query=gold.search.query, candidates=tuple(hits), kept=kept))

    for gold in rounds:
        yield search(gold)
        right, wrong = (gold.hop.passage, gold.note), [(p, short_name_of(p)) for p in gold.wrong]
        shown, best, followed = [right], rng.gauss(2, 2), 0
        if wrong and rng.random() < wrong_share:
            (place,) = rng.choices(list(_GOLD_PLACES), list(_GOLD_PLACES.values())) if runners_up else [None]
            if place is None:
                show(gold, wrong[: rng.randint(1, 2)], -1.0)
                note = NOT_FOUND
                yield search(gold)
            else:
                shown, best, followed = [wrong[0], right] if place else [right, wrong[0]], rng.gauss(0, 2), place
        show(gold, shown, best)
        note = gold.note
    comparison = _comparison(replace(monologue, rounds=noted()), rounds[-1])
    closing = Action(note=note, followed=followed, comparison=comparison, answer=rounds[-1].labels.answer)
    yield from [(monologue, closing)] * (_RARE_REPEATS if comparison in ("later", "longer") else 1)


def _comparison(monologue: Monologue, last: GoldRound) -> str | None:
    """Returns the one that gives the right answer. The labels do not name it."""
    answer = last.labels.answer
    if answer.lower() in ("yes", "no"):
        return "same" if last.labels.triples else None
    lifetimes = last.hop.question.endswith(" live?")
    for comparison in (name for name in COMPARISONS if (name == "longer") == lifetimes and name != "same"):
        given = compared(replace(monologue, comparison=comparison))
        if given and (contains_phrase(given, answer) or contains_phrase(answer, given)):
            return comparison
    return None
