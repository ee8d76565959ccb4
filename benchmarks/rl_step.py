"""Times whole steps of GRPO, with rollouts, search and update, beside TRL's `GRPOTrainer` in the same environment.

Every episode has two actions, so TRL gets no empty rows. Rewards are random, so imrag skips no group.
"""

import random
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

from imrag.environment import Environment
from imrag.loading.parts import Parts
from imrag.models.pool import Models
from imrag.protocols import Action, RewardMix
from imrag.reasoner.questioner import KeywordQuestioner
from imrag.runtime.runs import Config
from imrag.training.api import Reinforcement
from imrag.training.grpo import GRPO
from imrag.training.monitor import Monitor
from imrag.training.trl_grpo import TRLGRPO
from imrag.types import Labels, Monologue, Payout, Transition

from .meter import in_subprocess, peak_gb
from .training import NEW_TOKENS, PROMPT_TOKENS
from .turns import Row, compare

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
_QUESTIONS, _SAMPLES = 2, 4
_MICRO_BATCH = 4


@dataclass(kw_only=True, eq=False)
class _Searching(KeywordQuestioner):
    """Whatever an untrained model writes becomes a query, so that its samples part ways as a trained one's do."""

    started: float | None = None

    def act(self, monologues: Sequence[Monologue], temperature: float = 0.0) -> list[Action]:
        self.started = self.started or time.perf_counter()
        return super().act(monologues, temperature)

    def parse(self, text: str, monologue: Monologue, transition: Transition | None) -> Action:
        return Action(query=text.strip() or monologue.question.text, transition=transition)


def _noise(monologues: Sequence[Monologue], _: Sequence[Labels]) -> list[Payout]:
    rng = random.Random(0)
    return [Payout(rounds=tuple(rng.random() for _ in monologue.rounds)) for monologue in monologues]


def side(config: Config, model: str, steps: int, trl: dict[str, Any] | None) -> Row:
    """`trl` holds the peer's settings, and is None for imrag's own loop."""
    parts, ended = Parts(config), []
    data = replace(parts.data, train=parts.data.eval)
    rules: dict[str, Any] = {"max_rounds": 2, "learned_stopping": False, "acts_at_cap": False}
    rewards = RewardMix({"noise": (1.0, _noise)})  # type: ignore[dict-item]
    environment = Environment(retriever=parts.retriever, data=data, rewards=rewards, **rules)
    shape: dict[str, Any] = {"steps": steps, "questions_per_step": _QUESTIONS, "samples_per_question": _SAMPLES}
    algorithm = GRPO(**shape, min_reward_spread=0.0) if trl is None else TRLGRPO(**shape, **trl)
    end_step = Monitor.end_step

    def timed(*arguments: Any) -> None:
        ended.append(time.perf_counter())
        end_step(*arguments)

    with tempfile.TemporaryDirectory() as name, patch.object(Monitor, "end_step", timed):
        models = Models(cache=Path(name), device="cpu")
        policy = _Searching(models=models, model=model, max_prompt_tokens=PROMPT_TOKENS, max_new_tokens=NEW_TOKENS)
        Reinforcement().fit(policy, environment, algorithm, 0, Path(name), Path(name) / "work")
    assert policy.started is not None
    return {"seconds": ended[-1] - policy.started, "peak_gb": peak_gb(), "steps": len(ended)}


def table(config: Config, steps: int, turns: int) -> list[Row]:
    settings = {"TRL's GRPOTrainer": {"micro_batch_size": _MICRO_BATCH}, "imrag": None}
    sides = {name: partial(in_subprocess, side, config, MODEL, steps, trl) for name, trl in settings.items()}
    return compare(sides, 60 * steps, turns)
