"""Multi-round PPO (Schulman et al., 2017): from a step's episodes to an update of the Questioner."""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import torch
from accelerate import Accelerator
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor

from imrag.errors import TrainingError
from imrag.models.decoding import batches_by_prompt
from imrag.models.language_model import LanguageModel
from imrag.ranges import Fraction
from imrag.training.advantages import gae
from imrag.training.rollouts import Episode
from imrag.types import Transition

_MAX_SKIPS_IN_A_ROW = 3


@dataclass(frozen=True, kw_only=True)
class PPO:
    """The algorithm's settings; docs/configuration.md explains each."""

    steps: PositiveInt = 200
    questions_per_step: PositiveInt = 16
    samples_per_question: PositiveInt = 4
    late_share: Fraction = 1.0
    temperature: PositiveFloat = 1.0
    discount: Fraction = 0.9
    lam: Fraction = 0.95
    kl_coef: NonNegativeFloat = 0.01
    clip: PositiveFloat = 0.2
    value_coef: NonNegativeFloat = 0.1
    epochs: PositiveInt = 1
    minibatches: PositiveInt = 2
    micro_batch_size: PositiveInt = 16
    learning_rate: PositiveFloat = 1e-4
    value_learning_rate: PositiveFloat = 1e-3
    anneal: bool = True
    max_grad_norm: PositiveFloat = 1.0
    centre_groups: bool = True
    min_reward_spread: NonNegativeFloat = 0.1
    validate_every: PositiveInt = 20
    save_every: PositiveInt = 10


@dataclass(frozen=True, kw_only=True)
class Sample:
    transition: Transition
    advantages: Tensor
    returns: Tensor


class Learner:
    def __init__(self, settings: PPO, policy: LanguageModel, accelerator: Accelerator) -> None:
        self.settings = settings
        self.policy = policy
        self.reference = policy.frozen_copy()
        self.value_head = policy.add_value_head()
        self.accelerator = accelerator
        self._rates = (settings.learning_rate, settings.value_learning_rate)
        groups = [{"params": list(policy.weights().values())}, {"params": list(self.value_head.parameters())}]
        self.optimizer = accelerator.prepare(torch.optim.AdamW(groups, weight_decay=0.0, fused=True))
        self.skipped = 0
        self.skipped_in_a_row = 0

    def learn(self, episodes: Sequence[Episode], step: int, rng: random.Random) -> dict[str, float]:
        """`episodes` holds each question's samples side by side."""
        settings = self.settings
        for group, rate in zip(self.optimizer.param_groups, self._rates, strict=True):
            group["lr"] = rate * (1 - step / settings.steps if settings.anneal else 1)
        groups, stats = self.estimate(episodes)
        updates = []
        for _ in range(settings.epochs):
            rng.shuffle(groups)
            for start in range(min(settings.minibatches, len(groups))):
                updates.append(self._update([s for group in groups[start :: settings.minibatches] for s in group]))
        means = {name: fmean(update[name] for update in updates) for name in updates[0]} if updates else {}
        return {**stats, **means, "skipped_updates": self.skipped}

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
        kl = dict(zip(places, self._log_ratios([played[i][0][n] for i, n in places]), strict=True))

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
                        returns=advantages[index][number] + values[index][number],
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

    @torch.no_grad()
    def _log_ratios(self, transitions: list[Transition]) -> list[Tensor]:
        """Per token, the log-probability at sampling less the warmed-up Questioner's: an estimate of their KL."""
        ratios = {}
        for batch in batches_by_prompt([t.prompt_ids for t in transitions], self.settings.micro_batch_size):
            scored = self.reference.score([transitions[index] for index in batch], self.settings.temperature)
            for index, log_probs in zip(batch, scored.log_probs, strict=True):
                ratios[index] = torch.tensor(transitions[index].log_probs) - log_probs.cpu()
        return [ratios[index] for index in range(len(transitions))]

    def _update(self, samples: list[Sample]) -> dict[str, float]:
        """One optimiser step on the clipped objective, averaged over action tokens."""
        settings, device = self.settings, self.policy.device
        every = torch.cat([sample.advantages for sample in samples])
        # The floor keeps a batch of near-ties from being blown up into a strong signal.
        scale = every.square().mean().sqrt().clamp(min=0.05).item()
        totals: dict[str, float] = defaultdict(float)
        for indices in batches_by_prompt([s.transition.prompt_ids for s in samples], settings.micro_batch_size):
            batch = [samples[index] for index in indices]
            scored = self.policy.score([sample.transition for sample in batch], settings.temperature)
            old_log_probs = torch.tensor([p for sample in batch for p in sample.transition.log_probs], device=device)
            advantages = torch.cat([sample.advantages for sample in batch]).to(device) / scale
            returns = torch.cat([sample.returns for sample in batch]).to(device)

            ratio = (torch.cat(scored.log_probs) - old_log_probs).exp()
            policy_loss = clipped_loss(ratio, advantages, settings.clip)
            value_loss = 0.5 * (torch.cat(scored.values) - returns).square()
            self.accelerator.backward((policy_loss + settings.value_coef * value_loss).sum() / len(every))

            drift = (ratio - 1).abs()
            for name, per_token in [
                ("policy_loss", policy_loss),
                ("value_loss", value_loss),
                ("ratio_drift", drift),
                ("clip_fraction", drift > settings.clip),
            ]:
                totals[name] += per_token.detach().sum().item() / len(every)
        return {**totals, "grad_norm": self._step()}

    def _step(self) -> float:
        weights = [weight for group in self.optimizer.param_groups for weight in group["params"]]
        norm = self.accelerator.clip_grad_norm_(weights, self.settings.max_grad_norm)
        if torch.isfinite(norm):
            self.optimizer.step()
            self.skipped_in_a_row = 0
        else:
            self.skipped += 1
            self.skipped_in_a_row += 1
        self.optimizer.zero_grad()
        if self.skipped_in_a_row >= _MAX_SKIPS_IN_A_ROW:
            raise TrainingError(
                f"PPO: {self.skipped_in_a_row} updates in a row had gradients that are not finite; "
                "check the rewards, or lower algorithm.learning_rate"
            )
        return float(norm)


def clipped_loss(ratio: Tensor, advantages: Tensor, clip: float) -> Tensor:
    return -torch.minimum(ratio * advantages, ratio.clamp(1 - clip, 1 + clip) * advantages)


def _explained_variance(advantages: list[list[Tensor]], values: list[list[Tensor]]) -> float:
    errors = torch.tensor([float(action[0]) for episode in advantages for action in episode])
    returns = errors + torch.tensor([float(action[0]) for episode in values for action in episode])
    return float(1 - errors.var() / returns.var()) if len(returns) > 1 and returns.var() > 0 else 0.0
