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
from imrag.training.rollouts import Episode

_ROUNDING = 1e-6


@dataclass(frozen=True, kw_only=True)
class GRPO(Algorithm):
    name: ClassVar[str] = "GRPO"

    discount: Fraction = 1.0

    def __post_init__(self) -> None:
        if self.samples_per_question < 2:
            raise ConfigError("GRPO compares a question's samples, so algorithm.samples_per_question must be 2 or more")

    def learner(self, policy: LanguageModel, accelerator: Accelerator) -> Learner:
        return GRPOLearner(self, policy, accelerator)


class GRPOLearner(Learner):
    def estimate(self, episodes: Sequence[Episode]) -> tuple[list[list[Sample]], dict[str, float]]:
        """Every token of an episode gets its return, standardised among the samples of its question."""
        size = self.settings.samples_per_question
        groups: list[list[Sample]] = []
        divergences: list[float] = []
        for start in range(0, len(episodes), size):
            siblings = episodes[start : start + size]
            returns = [episode.discounted_return(self.settings.discount) for episode in siblings]
            if max(returns) - min(returns) < max(self.settings.min_reward_spread, _ROUNDING):
                continue
            mean, spread = fmean(returns), pstdev(returns)
            judged = [(t, (r - mean) / spread) for e, r in zip(siblings, returns, strict=True) for t in e.actions()[0]]
            ratios = self.log_ratios([transition for transition, _ in judged])
            divergences += [float(ratio.sum()) for ratio in ratios]
            groups.append(
                [
                    Sample(
                        transition=transition,
                        advantages=torch.full_like(ratio, advantage),
                        targets=torch.tensor(transition.log_probs) - ratio,
                    )
                    for (transition, advantage), ratio in zip(judged, ratios, strict=True)
                ]
            )
        return groups, {"kl": fmean(divergences or [0.0]), "flat_groups": 1 - len(groups) * size / len(episodes)}

    def scale(self, advantages: Tensor) -> float:
        return 1.0

    def own_loss(self, scored: Scored, targets: Tensor) -> tuple[str, float, Tensor]:
        """The paper's estimate of the KL from the reference's log-probabilities, which is never negative."""
        gap = targets - torch.cat(scored.log_probs)
        return "kl_loss", self.settings.kl_coef, gap.exp() - gap - 1
