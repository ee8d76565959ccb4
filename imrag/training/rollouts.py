"""Episodes: monologues with their rewards, read as a sequence of actions."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from imrag.data.labels import labels_of, passage_em
from imrag.data.text import repeats_a_pair
from imrag.protocols import Answering, SearchingAgent
from imrag.training.reward_mix import RewardMix
from imrag.types import Example, Labels, Monologue, Payout, StopReason, Transition


@dataclass(frozen=True, kw_only=True)
class Episode:
    monologue: Monologue
    labels: Labels
    payouts: dict[str, Payout]
    paid_at_end: bool = False

    def actions(self) -> tuple[list[Transition], list[float]]:
        """Each action and what it was paid. A round before the first action is no action's doing."""
        transitions: list[Transition] = []
        paid: list[float] = []
        for number, round_ in enumerate(self.monologue.rounds):
            if round_.transition is not None:
                transitions.append(round_.transition)
                paid.append(0.0)
            if paid:
                paid[-1] += sum(payout.rounds[number] for payout in self.payouts.values())
        if self.monologue.closing is not None:
            transitions.append(self.monologue.closing)
            paid.append(0.0)
        if paid:
            paid[-1] += sum(payout.final for payout in self.payouts.values())
            if self.paid_at_end:
                paid = [0.0] * (len(paid) - 1) + [sum(paid)]
        return transitions, paid

    def discounted_return(self, discount: float) -> float:
        return sum(discount**number * reward for number, reward in enumerate(self.actions()[1]))


@dataclass(frozen=True, kw_only=True)
class Environment:
    agent: SearchingAgent
    rewards: RewardMix
    answerer: Answering | None = None
    stop_at_progress: float | None = None
    pay_at_end: bool = False

    def play(self, examples: Sequence[Example], temperature: float, cap: int | None = None) -> list[Episode]:
        labels = labels_of(examples)
        monologues = self.agent.search([example.question for example in examples], temperature, cap)
        if self.stop_at_progress is not None:
            _, tracker = self.rewards.terms["progress"]
            for monologue, payout in zip(monologues, tracker(monologues, labels), strict=True):
                _cut(monologue, payout, self.stop_at_progress)
        if self.answerer is not None:
            self.answerer.answer(monologues)
        return [
            Episode(monologue=monologue, labels=label, payouts=payouts, paid_at_end=self.pay_at_end)
            for monologue, label, payouts in zip(monologues, labels, self.rewards(monologues, labels), strict=True)
        ]


def _cut(monologue: Monologue, progress: Payout, threshold: float) -> None:
    """Ending an episode afterwards is the same as ending it on the spot, and keeps labels away from the agent."""
    for played in range(1, len(monologue.rounds)):
        if sum(progress.rounds[:played]) >= threshold:
            del monologue.rounds[played:]
            monologue.stop = StopReason.PROGRESS
            return


def describe(episodes: Sequence[Episode], discount: float) -> dict[str, float]:
    """What the episodes earned, and how the Questioner behaved."""
    monologues = [episode.monologue for episode in episodes]
    transitions = [transition for episode in episodes for transition in episode.actions()[0]]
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
