"""Advantage-weighted regression (Peng et al., 2019): supervised learning on the policy's own samples."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, cast

import torch
from accelerate import Accelerator
from pydantic import PositiveFloat
from torch import Tensor

from imrag.models.language_model import LanguageModel
from imrag.training.learner import Learner, Sample
from imrag.training.ppo import PPO, PPOLearner
from imrag.training.rollouts import Group


@dataclass(frozen=True, kw_only=True)
class AWR(PPO):
    """Fine-tunes on each action with the weight exp(advantage / `beta`), or on the best episode alone."""

    name: ClassVar[str] = "AWR"

    beta: PositiveFloat = 0.5
    max_weight: PositiveFloat = 20.0
    rejection_sampling: bool = False

    def learner(self, policy: LanguageModel, accelerator: Accelerator) -> Learner:
        return AWRLearner(
            self, policy, accelerator, value_rate=None if self.rejection_sampling else self.value_learning_rate
        )


class AWRLearner(PPOLearner):
    """The step is PPO's, on the same episodes, with a weighted likelihood in place of the clipped objective."""

    def advantages(self, groups: Sequence[Group]) -> tuple[list[list[Sample]], dict[str, float]]:
        settings = cast(AWR, self.settings)
        if not settings.rejection_sampling:
            return super().advantages(groups)
        samples = []
        for group in groups:
            returns = [episode.discounted_return(settings.discount) for episode in group.episodes]
            if max(returns) - min(returns) >= settings.min_reward_spread:
                best = group.episodes[returns.index(max(returns))].transitions
                # An advantage of 0 is a weight of 1.
                samples.append(
                    [
                        Sample(transition=t, advantages=(zeros := torch.zeros(len(t.action_ids))), targets=zeros)
                        for t in best
                    ]
                )
        ratios = self.log_ratios([sample.transition for kept in samples for sample in kept])
        kl = sum(float(ratio.sum()) for ratio in ratios) / max(1, len(ratios))
        return samples, {"kl": kl, "flat_groups": 1 - len(samples) / len(groups)}

    def advantage_scale(self, advantages: Tensor) -> float:
        return cast(AWR, self.settings).beta

    def policy_loss(self, log_probs: Tensor, ratio: Tensor, advantages: Tensor) -> Tensor:
        return -advantages.exp().clamp(max=cast(AWR, self.settings).max_weight) * log_probs
