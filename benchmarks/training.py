"""PPO beside the peer. Both sides get the same prompt ids and rewards, and write the same number of tokens."""

import random
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator

from imrag.models.decoding import decode
from imrag.models.hardware import Precision, cpu_has_bf16
from imrag.models.pool import Models
from imrag.reasoner.questioner import KeywordQuestioner
from imrag.training.ppo import PPO
from imrag.training.rollouts import Episode, Group, Rollouts
from imrag.types import Example, Labels, Monologue, Payout, Question, Round, Transition

from . import peer
from .meter import count_tokens, in_subprocess, peak_gb, seconds
from .turns import Row, Side, compare

NEW_TOKENS = 16
PROMPT_TOKENS = 256


@dataclass(frozen=True, kw_only=True)
class Case:
    model: str
    lora_rank: int | None
    samples: int
    transitions: int
    micro_batch_size: int
    minibatches: int = 2
    new_tokens: int = NEW_TOKENS


_T5 = Case(model="google/flan-t5-small", lora_rank=None, samples=4, transitions=32, micro_batch_size=16)
CASES = (_T5, replace(_T5, samples=1))


def job_for(case: Case, monologues: Sequence[Monologue], models: Models, steps: int) -> dict[str, Any]:
    """The prompts are the Questioner's after one round of search."""
    questioner = KeywordQuestioner(models=models, model=case.model, max_prompt_tokens=PROMPT_TOKENS)
    rng, size = random.Random(0), case.transitions
    prompts = [questioner.prompt(monologues[n // case.samples % len(monologues)]).ids for n in range(steps * size)]
    batches = [prompts[start : start + size] for start in range(0, len(prompts), size)]
    return asdict(case) | {"steps": [{"prompts": batch, "rewards": [rng.random() for _ in batch]} for batch in batches]}


class Replay(Rollouts):
    """Gives a step the transitions and rewards that it was made with, as episodes of one action."""

    _episodes: list[Episode]

    def __init__(self, transitions: Sequence[Transition], rewards: Sequence[float]) -> None:
        vars(self)["_episodes"] = list(map(_episode, transitions, rewards))

    def groups(self, examples: Sequence[Example], samples: int, temperature: float) -> list[Group]:
        return [Group(self._episodes[start : start + samples]) for start in range(0, len(self._episodes), samples)]


def _episode(transition: Transition, reward: float) -> Episode:
    round_ = Round(query="", candidates=(), kept=(), transition=transition)
    return Episode(
        monologue=Monologue(question=Question(id="", text=""), rounds=[round_]),
        labels=Labels(answer="", supporting_facts=(), gold=()),
        payouts={"reward": Payout(rounds=(reward,))},
    )


def ours(job: dict[str, Any], precision: Precision) -> Row:
    torch.manual_seed(0)
    models = Models(cache=Path(), device="cpu", precision=precision)
    model = models.language_model(job["model"], "questioner", job["lora_rank"])
    model.end_ids = set()
    tokens = count_tokens(model.module)
    settings = PPO(
        samples_per_question=job["samples"],
        minibatches=job["minibatches"],
        micro_batch_size=job["micro_batch_size"],
        min_reward_spread=0.0,
        temperature=1.0,
    )
    learner = settings.learner(model, Accelerator(cpu=True))

    def train() -> None:
        for number, step in enumerate(job["steps"]):
            prompts = list(map(tuple, step["prompts"]))
            actions = decode(model, prompts, max_new_tokens=job["new_tokens"], batch_size=64, temperature=1.0)
            learner.step(Replay(actions, step["rewards"]), (), number, random.Random(number))

    spent = seconds(train)
    trained = sum(weight.numel() for group in learner.optimizer.param_groups for weight in group["params"])
    return {"seconds": spent, "peak_gb": peak_gb(), "tokens": sum(tokens), "trained": trained}


def table(job: dict[str, Any], python: Path, turns: int) -> tuple[str, list[Row]]:
    peers = {"TRL": False} | ({"TRL, bf16": True} if cpu_has_bf16() else {})
    sides: dict[str, Side] = {
        name: partial(peer.measure, python, "peer_ppo", job | {"bf16": bf16}) for name, bf16 in peers.items()
    }
    sides["imrag"] = partial(in_subprocess, ours, job, "auto")
    shape = f"{job['transitions'] // job['samples']} questions x {job['samples']} samples"
    title = f"PPO, {job['model'].rpartition('/')[2]}, {shape}, transitions a second"
    return title, compare(sides, job["transitions"] * len(job["steps"]), turns)
