"""Plays episodes, which are monologues with their rewards, read as sequences of actions."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from statistics import fmean
from typing import TYPE_CHECKING

from imrag.data.splits import labels_of, passage_em
from imrag.data.text import repeats_a_pair
from imrag.protocols import Answering, Reward, SearchingAgent
from imrag.runtime import ranks
from imrag.types import Example, Labels, Monologue, Payout, StopReason, Transition

if TYPE_CHECKING:
    from imrag.reasoner.questioner import Questioner

_NO_LABELS = Labels(answer="", supporting_facts=(), gold=())


@dataclass(frozen=True)
class RewardMix:
    terms: Mapping[str, tuple[float, Reward]]

    def needs(self, what: str) -> bool:
        """A reward declares `needs_gold` and the like as class attributes. It needs labels unless it says not."""
        return any(getattr(reward, f"needs_{what}", what == "labels") for _, reward in self.terms.values())

    def __call__(self, monologues: Sequence[Monologue], labels: Sequence[Labels]) -> list[dict[str, Payout]]:
        """Returns each term's weighted payout for each monologue."""
        paid: list[dict[str, Payout]] = [{} for _ in monologues]
        for name, (weight, reward) in self.terms.items():
            for parts, payout in zip(paid, reward(monologues, labels), strict=True):
                parts[name] = Payout(rounds=tuple(weight * r for r in payout.rounds), final=weight * payout.final)
        return paid


@dataclass(frozen=True, kw_only=True, eq=False)
class Episode:
    monologue: Monologue
    labels: Labels
    payouts: dict[str, Payout]
    paid_at_end: bool = False
    next_value: float | None = None
    """Where the episode was cut short, the value of the state that it had reached stands for all that would follow."""

    @property
    def transitions(self) -> list[Transition]:
        written = [*(round_.transition for round_ in self.monologue.rounds), self.monologue.closing]
        return [transition for transition in written if transition is not None]

    @property
    def rewards(self) -> list[float]:
        """Each action is paid for the rounds from its own until the next action's."""
        paid: list[float] = []
        for number, round_ in enumerate(self.monologue.rounds):
            if round_.transition is not None:
                paid.append(0.0)
            if paid:
                paid[-1] += sum(payout.rounds[number] for payout in self.payouts.values())
        if self.monologue.closing is not None:
            paid.append(0.0)
        if self.next_value is not None:
            return [0.0] * len(paid) if self.paid_at_end else paid
        if paid:
            paid[-1] += sum(payout.final for payout in self.payouts.values())
        return [0.0] * (len(paid) - 1) + [sum(paid)] if paid and self.paid_at_end else paid

    def discounted_return(self, discount: float, first_action: int = 0) -> float:
        rewards = [*self.rewards[first_action:], self.next_value or 0.0]
        return sum(discount**number * reward for number, reward in enumerate(rewards))

    @property
    def states(self) -> list[Hashable]:
        """Returns what the Questioner knew before each action: the passages, and its notes on all but the last."""
        rounds = self.monologue.rounds
        acted = [number for number, round_ in enumerate(rounds) if round_.transition is not None]
        acted += [len(rounds)] * (self.monologue.closing is not None)
        return [(*(r.kept for r in rounds[:n]), *(r.note for r in rounds[:n][:-1])) for n in acted]


@dataclass(frozen=True)
class Group:
    """The episodes that were sampled for one question."""

    episodes: Sequence[Episode]

    def by_state(self) -> list[tuple[int, list[Episode]]]:
        """Lists the episodes that acted in each state, after the number of that action. Only they can be compared."""
        found: dict[tuple[int, Hashable], list[Episode]] = {}
        for episode in self.episodes:
            for key in enumerate(episode.states):
                found.setdefault(key, []).append(episode)
        return sorted(((number, episodes) for (number, _), episodes in found.items()), key=lambda pair: pair[0])


@dataclass(frozen=True, kw_only=True)
class Environment:
    agent: SearchingAgent
    rewards: RewardMix
    answerer: Answering | None = None
    stop_at_progress: float | None = None
    pay_at_end: bool = False
    questioner: "Questioner | None" = None
    """With a value head, it values the episodes that a cap cut short."""

    def roll_out(self, examples: Sequence[Example], samples: int, temperature: float, late_share: float) -> list[Group]:
        """Late prompts are long and differ between samples, so only `late_share` of the questions go past round 2."""
        late = math.ceil(late_share * len(examples))
        groups: dict[int, Group] = {}
        # The ranks take questions in turn, so that the late ones do not all fall to one.
        own = range(ranks.rank(), len(examples), ranks.world_size())
        for places, cap in (([p for p in own if p < late], None), ([p for p in own if p >= late], 2)):
            repeated = [examples[place] for place in places for _ in range(samples)]
            played = iter(self.play(repeated, temperature, cap) if places else ())
            groups |= {place: Group(list(islice(played, samples))) for place in places}
        groups = {place: group for share in ranks.gather(groups) for place, group in share.items()}
        return [groups[place] for place in sorted(groups)]

    def play(self, examples: Sequence[Example], temperature: float, cap: int | None = None) -> list[Episode]:
        labels = labels_of(examples) if self.rewards.needs("labels") else [e.labels or _NO_LABELS for e in examples]
        monologues = self.agent.search([example.question for example in examples], temperature, cap)
        if self.stop_at_progress is not None:
            _, tracker = self.rewards.terms["progress"]
            for monologue, payout in zip(monologues, tracker(monologues, labels), strict=True):
                _cut(monologue, payout, self.stop_at_progress)
        values = self._next_values(monologues, cap)
        if self.answerer is not None:
            self.answerer.answer([m for m, value in zip(monologues, values, strict=True) if value is None])
        paid = self.rewards(monologues, labels)
        return [
            Episode(monologue=monologue, labels=label, payouts=payouts, paid_at_end=self.pay_at_end, next_value=value)
            for monologue, label, payouts, value in zip(monologues, labels, paid, values, strict=True)
        ]

    def _next_values(self, monologues: Sequence[Monologue], cap: int | None) -> list[float | None]:
        """The agent's own cap is terminal. A lower one only saves time, and must not look like the end."""
        role, early = self.questioner, cap is not None and cap < self.agent.max_rounds
        if not early or role is None or role.model.value_head is None:
            return [None] * len(monologues)
        values = iter(role.values([m for m in monologues if m.stop is StopReason.MAX_ROUNDS]))
        return [next(values) if m.stop is StopReason.MAX_ROUNDS else None for m in monologues]


def _cut(monologue: Monologue, progress: Payout, threshold: float) -> None:
    """Ending an episode afterwards is the same as ending it on the spot, and keeps labels away from the agent."""
    for played in range(1, len(monologue.rounds)):
        if sum(progress.rounds[:played]) >= threshold:
            del monologue.rounds[played:]
            monologue.stop = StopReason.PROGRESS
            return


def describe(episodes: Sequence[Episode], discount: float) -> dict[str, float]:
    """Measures what the episodes earned, and how the Questioner behaved."""
    monologues = [episode.monologue for episode in episodes]
    transitions = [transition for episode in episodes for transition in episode.transitions]
    written = [(r, m.question.text) for m in monologues for r in m.rounds if r.transition is not None]
    invalid = sum(not r.valid for r, _ in written) + sum(m.stop is StopReason.INVALID_ACTION for m in monologues)
    with_gold = [(episode.monologue.evidence, episode.labels) for episode in episodes if episode.labels.keys]
    found = [passage_em([labels.key(p) for p in evidence], labels.keys) for evidence, labels in with_gold]
    return {
        "return": fmean(episode.discounted_return(discount) for episode in episodes),
        **{f"reward/{name}": fmean(e.payouts[name].total for e in episodes) for name in episodes[0].payouts},
        **({"passage_em": fmean(found)} if found else {}),
        "rounds": fmean(len(monologue.rounds) for monologue in monologues),
        "valid_actions": 1 - invalid / max(1, len(transitions)),
        "repetition": sum(repeats_a_pair(r.query, question) for r, question in written) / max(1, len(written)),
        "entropy": fmean([entropy for transition in transitions for entropy in transition.entropies] or [0.0]),
    }
