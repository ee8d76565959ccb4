"""Named rewards, weighted and added."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from imrag.protocols import Reward
from imrag.types import Labels, Monologue, Payout


@dataclass(frozen=True)
class RewardMix:
    terms: Mapping[str, tuple[float, Reward]]

    def needs(self, what: str) -> bool:
        """A reward declares `needs_answers`, `needs_gold` or `needs_gold_text` as a class attribute."""
        return any(getattr(reward, f"needs_{what}", False) for _, reward in self.terms.values())

    def __call__(self, monologues: Sequence[Monologue], labels: Sequence[Labels]) -> list[dict[str, Payout]]:
        """Returns each term's weighted payout for each monologue."""
        paid: list[dict[str, Payout]] = [{} for _ in monologues]
        for name, (weight, reward) in self.terms.items():
            for parts, payout in zip(paid, reward(monologues, labels), strict=True):
                parts[name] = Payout(rounds=tuple(weight * r for r in payout.rounds), final=weight * payout.final)
        return paid
