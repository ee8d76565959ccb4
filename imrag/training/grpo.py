"""GRPO (Shao et al., 2024): an episode is judged against its question's other samples, with no value head."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, pstdev
from typing import ClassVar

import torch
from accelerate import Accelerator
from torch import Tensor

from imrag.errors import ConfigError
from imrag.models.language_model import LanguageModel, Scored
from imrag.runtime.ranges import Fraction
from imrag.training.learner import Algorithm, Learner, Sample
from imrag.training.ppo import PPOLearner
from imrag.training.rollouts import Group

_ROUNDING = 1e-6


def check_group_size(samples_per_question: int) -> None:
    if samples_per_question < 2:
        raise ConfigError("GRPO compares a question's samples, so algorithm.samples_per_question must be 2 or more")


@dataclass(frozen=True, kw_only=True)
class GRPO(Algorithm):
    """Standardises each episode's return among its question's samples."""

    name: ClassVar[str] = "GRPO"

    discount: Fraction = 1.0

    def __post_init__(self) -> None:
        check_group_size(self.samples_per_question)

    def learner(self, policy: LanguageModel, accelerator: Accelerator) -> Learner:
        return GRPOLearner(self, policy, accelerator)


class GRPOLearner(PPOLearner):
    """The step is PPO's, with other advantages, and with the KL penalty in place of the value loss."""

    def advantages(self, groups: Sequence[Group]) -> tuple[list[list[Sample]], dict[str, float]]:
        """Every token of an episode gets its return, standardised within its group."""
        samples: list[list[Sample]] = []
        divergences: list[float] = []
        for group in groups:
            returns = [episode.discounted_return(self.settings.discount) for episode in group.episodes]
            if max(returns) - min(returns) < max(self.settings.min_reward_spread, _ROUNDING):
                continue
            mean, std = fmean(returns), pstdev(returns)
            judged = [
                (t, (r - mean) / std) for e, r in zip(group.episodes, returns, strict=True) for t in e.transitions
            ]
            ratios = self.log_ratios([transition for transition, _ in judged])
            divergences += [float(ratio.sum()) for ratio in ratios]
            samples.append(
                [
                    Sample(
                        transition=transition,
                        advantages=torch.full_like(ratio, advantage),
                        targets=torch.tensor(transition.log_probs) - ratio,
                    )
                    for (transition, advantage), ratio in zip(judged, ratios, strict=True)
                ]
            )
        return samples, {"kl": fmean(divergences or [0.0]), "flat_groups": 1 - len(samples) / len(groups)}

    def advantage_scale(self, advantages: Tensor) -> float:
        return 1.0

    def auxiliary_loss(self, scored: Scored, targets: Tensor) -> tuple[str, float, Tensor]:
        """This is the paper's estimate of the KL, which is never negative. The targets are the reference's."""
        gap = targets - torch.cat(scored.log_probs)
        return "kl_loss", self.settings.kl_coef, gap.exp() - gap - 1
