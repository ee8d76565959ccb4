"""Multi-round PPO (Schulman et al., 2017): advantages from a value head, with the KL penalty in the reward."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import ClassVar

import torch
from accelerate import Accelerator
from pydantic import NonNegativeFloat, PositiveFloat
from torch import Tensor

from imrag.models.language_model import LanguageModel, Scored
from imrag.runtime.ranges import Fraction
from imrag.training.advantages import gae
from imrag.training.learner import Algorithm, Learner, Sample
from imrag.training.rollouts import Episode


@dataclass(frozen=True, kw_only=True)
class PPO(Algorithm):
    name: ClassVar[str] = "PPO"

    lam: Fraction = 0.95
    value_coef: NonNegativeFloat = 0.1
    value_learning_rate: PositiveFloat = 1e-3
    centre_groups: bool = True

    def learner(self, policy: LanguageModel, accelerator: Accelerator) -> Learner:
        return PPOLearner(self, policy, accelerator, value_rate=self.value_learning_rate)


class PPOLearner(Learner):
    settings: PPO

    def estimate(self, episodes: Sequence[Episode]) -> tuple[list[list[Sample]], dict[str, float]]:
        """Advantages and returns, in groups: the samples of one question at one action."""
        settings = self.settings
        played = [episode.actions() for episode in episodes]
        members: dict[tuple[int, int], list[int]] = defaultdict(list)
        for index, (transitions, _) in enumerate(played):
            for number in range(len(transitions)):
                members[index // settings.samples_per_question, number].append(index)

        # Where all samples earn about the same from here on, there is nothing to prefer, and two passes can be saved.
        def is_flat(number: int, indices: list[int]) -> bool:
            to_go = [sum(settings.discount**n * r for n, r in enumerate(played[i][1][number:])) for i in indices]
            return len(indices) > 1 and max(to_go) - min(to_go) < settings.min_reward_spread

        useful = [(n, ids) for (_, n), ids in members.items() if not is_flat(n, ids)]
        places = [(index, number) for number, indices in useful for index in indices]
        kl = dict(zip(places, self.log_ratios([played[i][0][n] for i, n in places]), strict=True))

        advantages, values = [], []
        for index, (transitions, paid) in enumerate(played):
            values.append([torch.tensor(transition.values) for transition in transitions])
            rewards = [-settings.kl_coef * kl.get((index, n), 0 * value) for n, value in enumerate(values[index])]
            for reward, amount in zip(rewards, paid, strict=True):
                reward[-1] += amount
            advantages.append(gae(rewards, values[index], discount=settings.discount, lam=settings.lam))

        groups = []
        for number, indices in useful:
            # How hard a question is dwarfs the effect of a query, and a young value head cannot yet tell.
            centred = settings.centre_groups and len(indices) > 1
            baseline = fmean(float(advantages[index][number][0]) for index in indices) if centred else 0.0
            groups.append(
                [
                    Sample(
                        transition=played[index][0][number],
                        advantages=advantages[index][number] - baseline,
                        targets=advantages[index][number] + values[index][number],
                    )
                    for index in indices
                ]
            )
        divergence = fmean([float(ratio.sum()) for ratio in kl.values()] or [0.0])
        return groups, {
            "kl": divergence,
            "reward/kl": -settings.kl_coef * divergence * len(kl) / len(episodes),
            "flat_groups": 1 - len(useful) / max(1, len(members)),
            "explained_variance": _explained_variance(advantages, values),
        }

    def scale(self, advantages: Tensor) -> float:
        # The floor keeps a batch of near-ties from being blown up into a strong signal.
        return advantages.square().mean().sqrt().clamp(min=0.05).item()

    def own_loss(self, scored: Scored, targets: Tensor) -> tuple[str, float, Tensor]:
        return "value_loss", self.settings.value_coef, 0.5 * (torch.cat(scored.values) - targets).square()


def _explained_variance(advantages: list[list[Tensor]], values: list[list[Tensor]]) -> float:
    errors = torch.tensor([float(action[0]) for episode in advantages for action in episode])
    returns = errors + torch.tensor([float(action[0]) for episode in values for action in episode])
    return float(1 - errors.var() / returns.var()) if len(returns) > 1 and returns.var() > 0 else 0.0
