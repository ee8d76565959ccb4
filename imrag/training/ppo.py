"""Multi-round PPO (Schulman et al., 2017). `PPOLearner.step` is one whole step, in the order of the mathematics."""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import ClassVar, cast

import torch
from accelerate import Accelerator
from pydantic import NonNegativeFloat, PositiveFloat
from torch import Tensor

from imrag.models.language_model import LanguageModel, Scored
from imrag.runtime import ranks
from imrag.runtime.ranges import Fraction
from imrag.training.learner import Algorithm, Learner, Sample
from imrag.training.rollouts import Episode, Group, Rollouts, describe
from imrag.types import Example


@dataclass(frozen=True, kw_only=True)
class PPO(Algorithm):
    """PPO with advantages that run across rounds."""

    name: ClassVar[str] = "PPO"

    lam: Fraction = 0.95
    """GAE's lambda, between actions."""
    value_coef: NonNegativeFloat = 0.1
    value_learning_rate: PositiveFloat = 1e-3
    centre_groups: bool = True
    """Subtracts the mean advantage of the samples that act in one state."""

    def learner(self, policy: LanguageModel, accelerator: Accelerator) -> Learner:
        return PPOLearner(self, policy, accelerator, value_rate=self.value_learning_rate)


class PPOLearner(Learner):
    def step(
        self, rollouts: Rollouts, examples: Sequence[Example], number: int, rng: random.Random
    ) -> dict[str, float]:
        settings, device = self.settings, self.policy.device

        # Sample a group of monologues for each question, and pay each round its reward.
        groups = rollouts.groups(examples, settings.samples_per_question, settings.temperature)

        # Turn the rewards into an advantage for each action token.
        samples, metrics = self.advantages(groups)
        self.keep_sample(groups, samples)

        updates = []
        for minibatch in self.minibatches(samples, rng):
            every_advantage = torch.cat([sample.advantages for sample in minibatch])
            scale, tokens = self.advantage_scale(every_advantage), len(every_advantage)
            means: dict[str, float] = defaultdict(float)
            for batch, counts in self.micro_batches(minibatch):
                # The loss is the clipped objective plus the value loss, averaged over the minibatch's action tokens.
                scored = self.trained.score([sample.transition for sample in batch], settings.temperature)
                old_log_probs = torch.tensor([p for s in batch for p in s.transition.log_probs], device=device)
                advantages = torch.cat([sample.advantages for sample in batch]).to(device) / scale
                targets = torch.cat([sample.targets for sample in batch]).to(device)

                log_probs = torch.cat(scored.log_probs)
                ratio = (log_probs - old_log_probs).exp()
                policy_loss = self.policy_loss(log_probs, ratio, advantages)
                name, weight, auxiliary = self.auxiliary_loss(scored, targets)
                loss = (policy_loss + weight * auxiliary).sum() / tokens
                # The ranks' gradients are averaged, and each has only its share of the tokens.
                self.accelerator.backward(loss * counts * ranks.world_size())

                drift = (ratio - 1).abs()
                logged = {"policy_loss": policy_loss, name: auxiliary, "ratio_drift": drift}
                for key, per_token in (logged | {"clip_fraction": drift > settings.clip}).items():
                    means[key] += per_token.detach().sum().item() / tokens * counts

            # Take one optimiser step for each minibatch.
            updates.append(ranks.add_up(means) | {"grad_norm": self.optimizer_step(number)})

        self.update_policy()
        metrics |= {key: fmean(update[key] for update in updates) for key in (updates[0] if updates else ())}
        # No update has moved the policy before the first minibatch, so its drift is rounding alone.
        metrics |= {"initial_ratio_drift": updates[0]["ratio_drift"]} if updates else {}
        episodes = [episode for group in groups for episode in group.episodes]
        return describe(episodes, settings.discount) | metrics | {"skipped_updates": self.skipped}

    def advantages(self, groups: Sequence[Group]) -> tuple[list[list[Sample]], dict[str, float]]:
        """Returns figures to log, after the samples. Those of one question in one state share a minibatch."""
        settings = cast(PPO, self.settings)
        episodes = [episode for group in groups for episode in group.episodes]
        compared = [state for group in groups for state in group.by_state()]

        # Where all samples earn about the same from here on, there is nothing to prefer, and two passes can be saved.
        def is_flat(number: int, siblings: list[Episode]) -> bool:
            returns = [episode.discounted_return(settings.discount, number) for episode in siblings]
            return settings.samples_per_question > 1 and max(returns) - min(returns) < settings.min_reward_spread

        useful = [(number, siblings) for number, siblings in compared if not is_flat(number, siblings)]
        actions = [(episode, number) for number, siblings in useful for episode in siblings]
        kl = dict(zip(actions, self.log_ratios([e.transitions[number] for e, number in actions]), strict=True))

        # Every token pays the KL penalty, and an action's last token is paid the action's reward.
        values = {episode: [torch.tensor(t.values) for t in episode.transitions] for episode in episodes}
        advantages = {}
        for episode in episodes:
            rewards = [-settings.kl_coef * kl.get((episode, n), 0 * value) for n, value in enumerate(values[episode])]
            for reward, amount in zip(rewards, episode.rewards, strict=True):
                reward[-1] += amount
            advantages[episode] = gae(rewards, values[episode], discount=settings.discount, lam=settings.lam)

        samples = []
        for number, siblings in useful:
            # How hard a question is dwarfs the effect of a query, and a young value head cannot yet tell.
            centred = settings.centre_groups and len(siblings) > 1
            baseline = fmean(float(advantages[episode][number][0]) for episode in siblings) if centred else 0.0
            samples.append(
                [
                    Sample(
                        transition=episode.transitions[number],
                        advantages=advantages[episode][number] - baseline,
                        targets=advantages[episode][number] + values[episode][number],
                    )
                    for episode in siblings
                ]
            )
        divergence = fmean([float(ratio.sum()) for ratio in kl.values()] or [0.0])
        return samples, {
            "kl": divergence,
            "reward/kl": -settings.kl_coef * divergence * len(kl) / len(episodes),
            "flat_groups": 1 - len(useful) / max(1, len(compared)),
            "explained_variance": _explained_variance(advantages, values),
        }

    def advantage_scale(self, advantages: Tensor) -> float:
        # The floor keeps a batch of near-ties from being blown up into a strong signal.
        return advantages.square().mean().sqrt().clamp(min=0.05).item()

    def policy_loss(self, log_probs: Tensor, ratio: Tensor, advantages: Tensor) -> Tensor:
        return clipped_loss(ratio, advantages, self.settings.clip)

    def auxiliary_loss(self, scored: Scored, targets: Tensor) -> tuple[str, float, Tensor]:
        """Returns the name, the weight and the per-token value of the loss's second term."""
        return "value_loss", cast(PPO, self.settings).value_coef, 0.5 * (torch.cat(scored.values) - targets).square()


def gae(rewards: Sequence[Tensor], values: Sequence[Tensor], *, discount: float, lam: float) -> list[Tensor]:
    """Estimates one episode's advantages (Schulman et al., 2016) from each action's per-token rewards and values.

    Discount and lambda are 1 within an action and apply between actions, so the length of a query or a passage
    changes nothing.
    """
    advantages = []
    following = 0.0
    for reward, value in zip(reversed(rewards), reversed(values), strict=True):
        # With no discount inside an action, its temporal differences telescope to this.
        to_go = torch.cumsum(reward.flip(0), 0).flip(0) + following
        advantages.append(to_go - value)
        following = discount * float(lam * to_go[0] + (1 - lam) * value[0])
    return advantages[::-1]


def clipped_loss(ratio: Tensor, advantages: Tensor, clip: float) -> Tensor:
    return -torch.minimum(ratio * advantages, ratio.clamp(1 - clip, 1 + clip) * advantages)


def _explained_variance(advantages: dict[Episode, list[Tensor]], values: dict[Episode, list[Tensor]]) -> float:
    errors = torch.tensor([float(action[0]) for episode in advantages.values() for action in episode])
    returns = errors + torch.tensor([float(action[0]) for episode in values.values() for action in episode])
    return float(1 - errors.var() / returns.var()) if len(returns) > 1 and returns.var() > 0 else 0.0
