"""A monologue with what an evaluation attaches to it. Labels come in here, after the agent has finished."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean

from imrag.data.splits import passage_em
from imrag.evaluation.official import Fact, question_scores
from imrag.reasoner.citations import cite
from imrag.types import Example, Labels, Monologue, Passage, Payout

Rewards = Callable[[Sequence[Monologue], Sequence[Labels]], list[dict[str, Payout]]]

REWARD = "reward/"
"""With a term's name after it, this names the figure for all that the term paid."""


@dataclass(frozen=True, kw_only=True)
class Gold:
    answer: str
    titles: tuple[str, ...]
    sp: tuple[Fact, ...] = ()
    aliases: tuple[str, ...] | None = None
    ids: tuple[str, ...] | None = None
    """They are set where titles do not tell gold passages from others."""


@dataclass(kw_only=True)
class Record:
    monologue: Monologue
    facts: list[Fact] | None
    type: str | None
    gold: Gold | None = None
    scores: dict[str, float] = field(default_factory=dict)
    rewards: dict[int, dict[str, float]] = field(default_factory=dict)
    """These are by the round's index, and then by name."""
    final_rewards: dict[str, float] | None = None
    support: float | None = None
    supported: bool | None = None

    @property
    def gold_keys(self) -> tuple[str, ...]:
        return (self.gold.titles if self.gold.ids is None else self.gold.ids) if self.gold else ()

    def key(self, passage: Passage) -> str:
        return passage.title if self.gold is None or self.gold.ids is None else passage.id

    def is_gold(self, passage: Passage) -> bool:
        return self.key(passage) in self.gold_keys

    @cached_property
    def metrics(self) -> dict[str, float]:
        """A figure is left out where the question has no labels for it, or the agent made no prediction."""
        monologue, gold = self.monologue, self.gold_keys
        evidence = list(map(self.key, monologue.evidence))
        metrics = {"passages": float(len(evidence)), "rounds": float(len(monologue.rounds))}
        metrics["searches"] = metrics["rounds"] + len(monologue.abandoned)
        if gold:
            metrics["passage_em"] = float(passage_em(evidence, gold))
            metrics["passage_all"] = float(set(gold) <= set(evidence))
            metrics["passage_recall"] = fmean(key in evidence for key in gold)
        for paid in (*self.rewards.values(), self.final_rewards or {}):
            for name, amount in paid.items():
                metrics[REWARD + name] = metrics.get(REWARD + name, 0.0) + amount
        for key, value in self.scores.items():
            has_answer = key.startswith("sp_") or monologue.answer is not None
            has_facts = not key.startswith(("sp_", "joint_")) or (gold and self.facts is not None)
            if has_answer and has_facts:
                metrics[key] = value
        return metrics


def to_record(monologue: Monologue, example: Example, rewards: Rewards, *, numbered: bool = True) -> Record:
    """Unless the corpus's sentences are `numbered`, there are no supporting facts: numbers are never guessed."""
    cited = cite(monologue)
    facts = _paragraphs(cited, monologue, example) if example.cites_paragraphs else cited if numbered else None
    record = Record(monologue=monologue, facts=facts, type=example.type)
    if (labels := example.labels) is None:
        return record
    record.gold = Gold(
        answer=labels.answer,
        titles=labels.titles,
        sp=labels.supporting_facts,
        aliases=labels.aliases or None,
        ids=labels.keys if labels.by_content else None,
    )
    record.scores = question_scores(monologue.answer, facts, labels)
    if payouts := rewards([monologue], [labels])[0]:
        for index in range(len(monologue.rounds)):
            record.rewards[index] = {name: payout.rounds[index] for name, payout in payouts.items()}
        record.final_rewards = {name: payout.final for name, payout in payouts.items() if payout.final}
    return record


def _paragraphs(cited: Sequence[Fact], monologue: Monologue, example: Example) -> list[Fact]:
    """A cited passage gets its index among the question's own paragraphs, or a negative if it is from elsewhere."""
    indices = {passage: index for index, passage in enumerate(example.paragraphs)}
    passages = [passage.whole for passage in monologue.evidence if passage.title in dict(cited)]
    return [(passage.title, indices.get(passage, -number)) for number, passage in enumerate(passages, 1)]
