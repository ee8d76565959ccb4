"""Runs an algorithm's steps, and resumes them from a checkpoint."""

import random
from collections.abc import Sequence
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path
from typing import cast

import torch
from accelerate import Accelerator

from imrag.reasoner.questioner import Questioner
from imrag.runtime import interrupts, ranks
from imrag.runtime.chunks import in_chunks
from imrag.training import checkpoints
from imrag.training.learner import Algorithm, Settings
from imrag.training.monitor import Monitor, Progress
from imrag.training.rollouts import Rollouts
from imrag.types import Example

_SCREENED_TOGETHER = 32
# More than the cost of one round, so that samples which differ only in length do not count.
_DISPUTED = 0.2


def questions_for_step(examples: Sequence[Example], step: int, size: int, seed: int) -> list[Example]:
    """Shuffled epochs, as a function of the step, so that there is no data order to save."""
    places, count = range(step * size, (step + 1) * size), len(examples)
    return [examples[_order(count, place // count, seed)[place % count]] for place in places]


@lru_cache(maxsize=2)
def _order(count: int, epoch: int, seed: int) -> list[int]:
    return random.Random(f"{seed} epoch {epoch}").sample(range(count), count)


def seed_step(seed: int, step: int) -> random.Random:
    """Each step has a seed of its own, so there is no random state to save."""
    rng = random.Random(f"{seed} step {step}")
    torch.manual_seed(rng.getrandbits(63) + ranks.rank())
    return rng


def disputed(
    rollouts: Rollouts, examples: Sequence[Example], settings: Settings, seed: int, folder: Path
) -> Sequence[Example]:
    """Returns the questions whose samples earn differently, since only those can teach. If none does, all of them."""
    samples = max(2, settings.samples_per_question)

    def spreads(chunk: Sequence[Example]) -> list[float]:
        torch.manual_seed(random.Random(f"{seed} {chunk[0].question.id}").getrandbits(63))
        played = rollouts.play([example for example in chunk for _ in range(samples)], settings.temperature)
        earned = torch.tensor([sum(episode.rewards) for episode in played]).view(-1, samples)
        return list((earned.amax(1) - earned.amin(1)).tolist())

    found = in_chunks(examples, spreads, size=_SCREENED_TOGETHER, folder=folder, label="Screening")
    return [example for example, spread in zip(examples, found, strict=True) if spread >= _DISPUTED] or examples


def reinforce(
    rollouts: Rollouts,
    settings: Algorithm,
    *,
    train: Sequence[Example],
    validation: Sequence[Example],
    seed: int,
    work: Path,
    out: Path,
) -> Progress:
    """Train in place, resuming from `work`. The policy ends with its best weights by validation, else its last."""
    policy = cast(Questioner, rollouts.policy).language_model
    learner = settings.learner(policy, Accelerator(cpu=policy.device.type == "cpu"))
    checkpoint = ranks.on_main(lambda: checkpoints.latest(work))
    state = Progress() if checkpoint is None else Progress(**learner.restore(checkpoint))
    monitor = Monitor(policy, rollouts, settings, validation, work, out, state)
    try:
        with interrupts.deferred() as stop, monitor.following():
            while state.step < settings.steps:
                rng = seed_step(seed, state.step)
                examples = questions_for_step(train, state.step, settings.questions_per_step, seed)
                monitor.end_step(learner.step(rollouts, examples, state.step, rng), learner.sample)
                stopping = stop.on_any_rank()
                if state.step == settings.steps or stopping or state.step % settings.save_every == 0:
                    learner.save(checkpoints.path_for(work, state.step), asdict(state))
                    monitor.after_checkpoint()
                if stopping:
                    stop.raise_if_set()
    finally:
        policy.value_head = None
    return state
