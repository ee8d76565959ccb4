"""Plays episodes, which are monologues with their rewards, read as sequences of actions."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import islice
from statistics import fmean

from imrag.data.splits import passage_em
from imrag.data.text import repeats_a_pair
from imrag.environment import Environment
from imrag.protocols import Policy
from imrag.runtime import ranks
from imrag.types import Example, Labels, Monologue, Payout, StopReason, Transition


@dataclass(frozen=True, kw_only=True, eq=False)
class Episode:
    monologue: Monologue
    labels: Labels
    payouts: dict[str, Payout]
    paid_at_end: bool = False

    @property
    def transitions(self) -> list[Transition]:
        written = [*(round_.transition for round_ in self.monologue.rounds), self.monologue.closing]
        return [transition for transition in written if transition is not None]

    @property
    def rewards(self) -> list[float]:
        """Each action is paid for the rounds from its own until the next action's."""
        rounds = self.monologue.rounds
        # A policy without token ids acts in every round.
        acted = [round_.transition is not None or not self.transitions for round_ in rounds]
        paid: list[float] = []
        for number in range(len(rounds)):
            if acted[number]:
                paid.append(0.0)
            if paid:
                paid[-1] += sum(payout.rounds[number] for payout in self.payouts.values())
        if self.monologue.closing is not None or not rounds:
            paid.append(0.0)
        if paid:
            paid[-1] += sum(payout.final for payout in self.payouts.values())
        return [0.0] * (len(paid) - 1) + [sum(paid)] if paid and self.paid_at_end else paid

    def discounted_return(self, discount: float, first_action: int = 0) -> float:
        return sum(discount**number * reward for number, reward in enumerate(self.rewards[first_action:]))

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


@dataclass(frozen=True)
class Rollouts:
    """Plays a policy in an environment."""

    policy: Policy
    environment: Environment
    stop_at_progress: float | None = None
    pay_at_end: bool = False

    def groups(self, examples: Sequence[Example], samples: int, temperature: float) -> list[Group]:
        own = range(ranks.rank(), len(examples), ranks.world_size())
        played = iter(self.play([examples[place] for place in own for _ in range(samples)], temperature) if own else ())
        groups = {place: Group(list(islice(played, samples))) for place in own}
        groups = {place: group for share in ranks.gather(groups) for place, group in share.items()}
        return [groups[place] for place in sorted(groups)]

    def play(self, examples: Sequence[Example], temperature: float) -> list[Episode]:
        environment, labels = self.environment, self.environment.labels(examples)
        monologues = environment.search(self.policy, environment.start([e.question for e in examples]), temperature)
        if self.stop_at_progress is not None:
            _, tracker = environment.rewards.terms["progress"]
            for monologue, payout in zip(monologues, tracker(monologues, labels), strict=True):
                _cut(monologue, payout, self.stop_at_progress)
        if environment.rewards.needs("answers"):
            environment.answer(monologues)
        return [
            Episode(monologue=monologue, labels=label, payouts=payouts, paid_at_end=self.pay_at_end)
            for monologue, label, payouts in zip(monologues, labels, environment.pay(monologues, examples), strict=True)
        ]


def _cut(monologue: Monologue, progress: Payout, threshold: float) -> None:
    """Ending an episode afterwards is the same as ending it on the spot, and keeps labels away from the agent."""
    for played in range(1, len(monologue.rounds)):
        if sum(progress.rounds[:played]) >= threshold:
            del monologue.rounds[played:]
            monologue.stop, monologue.closing = StopReason.PROGRESS, None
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
