"""Holds the settings, models, optimiser and checkpoints that a policy-gradient step works with."""

import math
import random
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import torch
from accelerate import Accelerator
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn

from imrag.errors import TrainingError
from imrag.models.batching import batches_by_length
from imrag.models.language_model import LanguageModel
from imrag.models.packing import conversations
from imrag.runtime import ranks
from imrag.runtime.ranges import Fraction
from imrag.training import checkpoints, sharding
from imrag.training.rollouts import Episode, Group, Rollouts
from imrag.types import Example, Transition

_MAX_SKIPS_IN_A_ROW = 3


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Every algorithm has these settings."""

    name: ClassVar[str]

    steps: PositiveInt = 100
    questions_per_step: PositiveInt = 4
    samples_per_question: PositiveInt = 4
    temperature: PositiveFloat = 0.7
    discount: Fraction = 0.9
    """Between actions."""
    kl_coef: NonNegativeFloat = 0.02
    clip: PositiveFloat = 0.2
    micro_batch_size: PositiveInt = 16
    """Rows in one forward pass. It changes memory, not the update."""
    learning_rate: PositiveFloat = 3e-4
    anneal: bool = True
    """The rates fall linearly to 0."""
    max_grad_norm: PositiveFloat = 1.0
    validate_every: PositiveInt = 20
    save_every: PositiveInt = 10


@dataclass(frozen=True, kw_only=True)
class Algorithm(Settings, ABC):
    """An algorithm whose steps our own loop runs."""

    epochs: PositiveInt = 1
    minibatches: PositiveInt = 1
    min_reward_spread: NonNegativeFloat = 0.1
    """Samples whose returns differ by less are skipped."""

    @abstractmethod
    def learner(self, policy: LanguageModel, accelerator: Accelerator) -> "Learner": ...


@dataclass(frozen=True, kw_only=True)
class Sample:
    transition: Transition
    advantages: Tensor
    targets: Tensor
    """The auxiliary loss is measured against these, token by token."""


class Learner(ABC):
    def __init__(
        self, settings: Algorithm, policy: LanguageModel, accelerator: Accelerator, *, value_rate: float | None = None
    ) -> None:
        """Without a `value_rate` there is no value head."""
        self.settings = settings
        self.policy = policy
        self.reference = sharding.sharded(policy.frozen_copy())
        self.trained = sharding.training_copy(policy)
        self.value_head: nn.Module = nn.Identity() if value_rate is None else policy.add_value_head()
        self.trained.value_head = policy.value_head
        self.accelerator = accelerator
        self._rates = (settings.learning_rate, value_rate or 0.0)
        groups = [{"params": list(self.trained.weights().values())}, {"params": list(self.value_head.parameters())}]
        self.optimizer = accelerator.prepare(torch.optim.AdamW(groups, weight_decay=0.0, fused=True))
        self.skipped = 0
        self.skipped_in_a_row = 0
        self.sample: dict[Episode, list[float | None]] = {}

    @abstractmethod
    def step(
        self, rollouts: Rollouts, examples: Sequence[Example], number: int, rng: random.Random
    ) -> dict[str, float]:
        """Samples episodes and learns from them. Returns the figures to log."""

    def keep_sample(self, groups: Sequence[Group], samples: Sequence[Sequence[Sample]]) -> None:
        """Keeps one question's episodes for people to read, with each action's advantage, or None if it was skipped."""
        advantages = {id(s.transition): float(s.advantages[0]) for together in samples for s in together}
        each = [{e: [advantages.get(id(t)) for t in e.transitions] for e in group.episodes} for group in groups]
        self.sample = max(each, key=lambda own: any(gain is not None for gains in own.values() for gain in gains))

    def minibatches(self, samples: list[list[Sample]], rng: random.Random) -> Iterator[list[Sample]]:
        """Yields those of every epoch. The samples of an inner list stay together."""
        count = self.settings.minibatches
        for _ in range(self.settings.epochs):
            rng.shuffle(samples)
            for start in range(min(count, len(samples))):
                yield [sample for together in samples[start::count] for sample in together]

    def micro_batches(self, samples: Sequence[Sample]) -> Iterator[tuple[list[Sample], bool]]:
        for indices, counts in self._own_batches([sample.transition for sample in samples]):
            yield [samples[index] for index in indices], counts

    def _own_batches(self, transitions: Sequence[Transition]) -> Iterator[tuple[list[int], bool]]:
        """Yields this rank's, and whether each counts: under FSDP, a rank with fewer must still make every pass."""
        # The turns of a conversation stay together, so that it is read once.
        groups = sorted(conversations([(t.prompt_ids, t.action_ids) for t in transitions]))
        size = min(self.settings.micro_batch_size, max(1, math.ceil(len(groups) / ranks.world_size())))
        by_length = batches_by_length([transitions[group[0]].prompt_ids for group in groups], size)
        batches = [[index for place in places for index in groups[place]] for places in by_length]
        for place in range(ranks.rank(), len(batches) + -len(batches) % ranks.world_size(), ranks.world_size()):
            if place < len(batches):
                yield batches[place], True
            elif self.trained is not self.policy:
                yield batches[0][:1], False

    @torch.no_grad()
    def log_ratios(self, transitions: list[Transition]) -> list[Tensor]:
        """Estimates the KL per token, as the log-probability at sampling less the reference policy's."""
        ratios = {}
        for batch, _ in self._own_batches(transitions):
            scored = self.reference.score([transitions[index] for index in batch], self.settings.temperature)
            for index, log_probs in zip(batch, scored.log_probs, strict=True):
                ratios[index] = torch.tensor(transitions[index].log_probs) - log_probs.cpu()
        ratios = {index: ratio for share in ranks.gather(ratios) for index, ratio in share.items()}
        return [ratios[index] for index in range(len(transitions))]

    def optimizer_step(self, number: int) -> float:
        """Returns the gradient's norm before clipping. A gradient that is not finite is skipped."""
        for group, rate in zip(self.optimizer.param_groups, self._rates, strict=True):
            group["lr"] = rate * (1 - number / self.settings.steps if self.settings.anneal else 1)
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

    def update_policy(self) -> None:
        sharding.copy_weights(self.trained, self.policy)

    def save(self, checkpoint: Path, progress: dict[str, Any]) -> None:
        state = {
            "value_head": self.value_head.state_dict(),
            "optimizer": sharding.optimizer_state(self.optimizer),
            "skipped": (self.skipped, self.skipped_in_a_row),
            "progress": progress,
        }
        if ranks.is_main():
            self.policy.save(checkpoint / "weights.safetensors")
            torch.save(state, checkpoint / "state.pt")
            checkpoints.commit(checkpoint)
        ranks.barrier()

    def restore(self, checkpoint: Path) -> dict[str, Any]:
        """Returns the progress that was saved with it."""
        self.policy.load(checkpoint / "weights.safetensors")
        sharding.copy_weights(self.policy, self.trained)
        state = torch.load(checkpoint / "state.pt", map_location="cpu", weights_only=True)
        self.value_head.load_state_dict(state["value_head"])
        # Only the active adapter's weights count as the optimiser's.
        self.trained.activate()
        sharding.load_optimizer_state(self.optimizer, state["optimizer"])
        self.skipped, self.skipped_in_a_row = state["skipped"]
        return dict(state["progress"])
