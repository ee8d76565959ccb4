"""The clipped policy update that PPO and GRPO share. They differ in their advantages and in one term of the loss."""

import math
import random
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import ClassVar

import torch
from accelerate import Accelerator
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn

from imrag.errors import TrainingError
from imrag.models.decoding import batches_by_prompt
from imrag.models.language_model import LanguageModel, Scored
from imrag.runtime import ranks
from imrag.runtime.ranges import Fraction
from imrag.training import sharding
from imrag.training.rollouts import Episode
from imrag.types import Transition

_MAX_SKIPS_IN_A_ROW = 3


@dataclass(frozen=True, kw_only=True)
class Algorithm(ABC):
    """The settings that both have; docs/configuration.md explains each."""

    name: ClassVar[str]

    steps: PositiveInt = 200
    questions_per_step: PositiveInt = 16
    samples_per_question: PositiveInt = 4
    late_share: Fraction = 1.0
    temperature: PositiveFloat = 1.0
    discount: Fraction = 0.9
    kl_coef: NonNegativeFloat = 0.01
    clip: PositiveFloat = 0.2
    epochs: PositiveInt = 1
    minibatches: PositiveInt = 2
    micro_batch_size: PositiveInt = 16
    learning_rate: PositiveFloat = 1e-4
    anneal: bool = True
    max_grad_norm: PositiveFloat = 1.0
    min_reward_spread: NonNegativeFloat = 0.1
    validate_every: PositiveInt = 20
    save_every: PositiveInt = 10

    @abstractmethod
    def learner(self, policy: LanguageModel, accelerator: Accelerator) -> "Learner": ...


@dataclass(frozen=True, kw_only=True)
class Sample:
    transition: Transition
    advantages: Tensor
    targets: Tensor
    """Per token, what the algorithm's own term of the loss is measured against."""


class Learner(ABC):
    def __init__(
        self, settings: Algorithm, policy: LanguageModel, accelerator: Accelerator, *, value_rate: float | None = None
    ) -> None:
        """Without a `value_rate` there is no value head."""
        self.settings = settings
        self.policy = policy
        self.reference = sharding.sharded(policy.frozen_copy())
        self.trained = sharding.learning_copy(policy)
        self.value_head: nn.Module = nn.Identity() if value_rate is None else policy.add_value_head()
        self.trained.value_head = policy.value_head
        self.accelerator = accelerator
        self._rates = (settings.learning_rate, value_rate or 0.0)
        groups = [{"params": list(self.trained.weights().values())}, {"params": list(self.value_head.parameters())}]
        self.optimizer = accelerator.prepare(torch.optim.AdamW(groups, weight_decay=0.0, fused=True))
        self.skipped = 0
        self.skipped_in_a_row = 0

    @abstractmethod
    def estimate(self, episodes: Sequence[Episode]) -> tuple[list[list[Sample]], dict[str, float]]:
        """The samples worth learning from, in groups that stay together in a minibatch, and figures to log."""

    @abstractmethod
    def scale(self, advantages: Tensor) -> float:
        """What a minibatch's advantages are divided by."""

    @abstractmethod
    def own_loss(self, scored: Scored, targets: Tensor) -> tuple[str, float, Tensor]:
        """The algorithm's own term: its name, its weight and its value per token."""

    def learn(self, episodes: Sequence[Episode], step: int, rng: random.Random) -> dict[str, float]:
        """`episodes` holds each question's samples side by side. Every rank is given all, and takes a share."""
        settings = self.settings
        for group, rate in zip(self.optimizer.param_groups, self._rates, strict=True):
            group["lr"] = rate * (1 - step / settings.steps if settings.anneal else 1)
        groups, stats = self.estimate(episodes)
        updates = []
        for _ in range(settings.epochs):
            rng.shuffle(groups)
            for start in range(min(settings.minibatches, len(groups))):
                updates.append(self._update([s for group in groups[start :: settings.minibatches] for s in group]))
        sharding.copy_weights(self.trained, self.policy)
        means = {name: fmean(update[name] for update in updates) for name in updates[0]} if updates else {}
        return {**stats, **means, "skipped_updates": self.skipped}

    @torch.no_grad()
    def log_ratios(self, transitions: list[Transition]) -> list[Tensor]:
        """Per token, the log-probability at sampling less the warmed-up Questioner's: an estimate of their KL."""
        ratios = {}
        for batch, _ in self._micro_batches(transitions):
            scored = self.reference.score([transitions[index] for index in batch], self.settings.temperature)
            for index, log_probs in zip(batch, scored.log_probs, strict=True):
                ratios[index] = torch.tensor(transitions[index].log_probs) - log_probs.cpu()
        ratios = {index: ratio for share in ranks.gather(ratios) for index, ratio in share.items()}
        return [ratios[index] for index in range(len(transitions))]

    def _micro_batches(self, transitions: Sequence[Transition]) -> Iterator[tuple[list[int], bool]]:
        """This rank's, and whether each counts: under FSDP, a rank with fewer must still make every pass."""
        prompts, size = [transition.prompt_ids for transition in transitions], self.settings.micro_batch_size
        size = min(size, max(1, math.ceil(len(prompts) / ranks.count())))
        batches = list(batches_by_prompt(prompts, size))
        for place in range(ranks.number(), len(batches) + -len(batches) % ranks.count(), ranks.count()):
            if place < len(batches):
                yield batches[place], True
            elif self.trained is not self.policy:
                yield batches[0][:1], False

    def _update(self, samples: list[Sample]) -> dict[str, float]:
        """One optimiser step on the clipped objective, averaged over action tokens."""
        settings, device = self.settings, self.policy.device
        every = torch.cat([sample.advantages for sample in samples])
        scale = self.scale(every)
        totals: dict[str, float] = defaultdict(float)
        for indices, counts in self._micro_batches([sample.transition for sample in samples]):
            batch = [samples[index] for index in indices]
            scored = self.trained.score([sample.transition for sample in batch], settings.temperature)
            old_log_probs = torch.tensor([p for sample in batch for p in sample.transition.log_probs], device=device)
            advantages = torch.cat([sample.advantages for sample in batch]).to(device) / scale
            targets = torch.cat([sample.targets for sample in batch]).to(device)

            ratio = (torch.cat(scored.log_probs) - old_log_probs).exp()
            policy_loss = clipped_loss(ratio, advantages, settings.clip)
            own_name, weight, own_loss = self.own_loss(scored, targets)
            # The ranks' gradients are averaged, and each has only its share of the tokens.
            self.accelerator.backward((policy_loss + weight * own_loss).sum() / len(every) * counts * ranks.count())

            drift = (ratio - 1).abs()
            for name, per_token in [
                ("policy_loss", policy_loss),
                (own_name, own_loss),
                ("ratio_drift", drift),
                ("clip_fraction", drift > settings.clip),
            ]:
                totals[name] += per_token.detach().sum().item() / len(every) * counts
        shares = ranks.gather(totals)
        return {name: sum(share[name] for share in shares) for name in shares[0]} | {"grad_norm": self._step()}

    def _step(self) -> float:
        weights = [weight for group in self.optimizer.param_groups for weight in group["params"]]
        sharding.average_gradients(weights)
        norm = sharding.clip_gradients(weights, self.settings.max_grad_norm)
        if torch.isfinite(norm):
            self.optimizer.step()
            self.skipped_in_a_row = 0
        else:
            self.skipped += 1
            self.skipped_in_a_row += 1
        self.optimizer.zero_grad()
        if self.skipped_in_a_row >= _MAX_SKIPS_IN_A_ROW:
            raise TrainingError(
                f"{self.settings.name}: {self.skipped_in_a_row} updates in a row had gradients that are not finite; "
                "check the rewards, or lower algorithm.learning_rate"
            )
        return float(norm)


def clipped_loss(ratio: Tensor, advantages: Tensor, clip: float) -> Tensor:
    return -torch.minimum(ratio * advantages, ratio.clamp(1 - clip, 1 + clip) * advantages)
