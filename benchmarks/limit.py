"""Measures each stage's useful arithmetic a second, as a share of what the processor can do on large matrices.

Useful: two operations a weight for each real token, with a prompt counted once. Padding, attention and all that is
no product with weights count as time only. A backward pass costs two forward passes, or one under an adapter.
"""

import random
import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import torch
from accelerate import Accelerator
from torch import nn

from imrag.environment import Environment
from imrag.loading.parts import Parts
from imrag.models.cpu.kernels import speed_up
from imrag.models.decoding import decode
from imrag.models.language_model import LanguageModel
from imrag.reasoner.reasoner import Reasoner
from imrag.refiners.trained import TrainedRefiner
from imrag.retrieval.rounds import next_search
from imrag.runtime.runs import Config
from imrag.training.hf_trainer import Schedule, Training
from imrag.training.ppo import PPO
from imrag.training.supervised.fine_tuning import fine_tune
from imrag.types import Monologue, Transition

from .evaluation import loaded, searched
from .meter import in_subprocess, seconds
from .training import Replay
from .turns import Row

_SIDE = 2048
_SAMPLES = 4

Timing = tuple[str, float, float]


def matrix_rate() -> float:
    """Measures operations a second, by the better of torch's kernel and ours."""
    stock, ours = (nn.Sequential(nn.Linear(_SIDE, _SIDE, bias=False)).requires_grad_(False) for _ in range(2))
    speed_up(ours)
    rows = torch.randn(_SIDE, _SIDE)
    return 2 * _SIDE**3 / min(seconds(partial(layer, rows)) for layer in (stock, ours) for _ in range(8))


def operations(model: LanguageModel, transitions: Sequence[Transition]) -> float:
    """Counts the operations of one forward pass."""
    head, reading, writing = model.module.get_output_embeddings(), 0, 0
    for name, layer in model.module.named_modules():
        if isinstance(layer, nn.Linear) and "lora_" not in name:
            reads = any(part in name for part in ("encoder.", "EncDecAttention.k", "EncDecAttention.v"))
            reading += layer.weight.numel() * (reads if model.encoder_decoder else layer is not head)
            writing += layer.weight.numel() * (not reads)
    read = sum(map(len, {transition.prompt_ids for transition in transitions}))
    written = sum(len(action) for _, action in {(t.prompt_ids, t.action_ids) for t in transitions})
    return 2.0 * (reading * read + writing * written)


def _written(role: Reasoner, monologues: Sequence[Monologue], temperature: float) -> tuple[list[Transition], float]:
    prompts, written = [role.prompt(monologue).ids for monologue in monologues], []
    settings: dict[str, Any] = {"max_new_tokens": role.max_new_tokens, "batch_size": role.batch_size}
    return written, seconds(
        lambda: written.extend(decode(role.language_model, prompts, **settings, temperature=temperature))
    )


def _role(name: str, role: Reasoner, monologues: Sequence[Monologue], scratch: Path) -> Iterator[Timing]:
    model = role.language_model
    passes = 3 if model.adapter is None else 2
    actions, spent = _written(role, monologues, 0.0)
    yield f"{name} writes", operations(model, actions), spent
    if name == "Questioner":
        sampled, spent = _written(role, [m for m in monologues[:16] for _ in range(_SAMPLES)], 1.0)
        yield "PPO samples", operations(model, sampled), spent
        learner = PPO(samples_per_question=_SAMPLES, min_reward_spread=0).learner(model, Accelerator(cpu=True))
        replay = Replay(sampled, [number % 3 for number in range(len(sampled))])
        spent = seconds(lambda: learner.step(replay, (), 0, random.Random(0)))
        yield "PPO updates", (1 + passes) * operations(model, sampled), spent
        model.value_head = None
    few = actions if name == "Questioner" else actions[:16]
    schedule = Schedule(batch_size=8 if name == "Questioner" else 2)
    pairs, work = [(action.prompt_ids, action.action_ids) for action in few], scratch / name
    spent = seconds(lambda: fine_tune(model, pairs, Training(name, schedule, 0, work, work)))
    yield f"{name} is fine-tuned", passes * operations(model, few), spent


def _refiner(refiner: TrainedRefiner, monologues: Sequence[Monologue]) -> Timing:
    pairs = [
        refiner.pair(next_search(m.question, "", ()), hit.passage)
        for m in monologues
        for hit in m.rounds[0].candidates[:4]
    ]
    weights = sum(layer.weight.numel() for layer in refiner.model.encoder.modules() if isinstance(layer, nn.Linear))
    tokens = int(refiner.model.tokenise(pairs)["attention_mask"].sum())
    return "Refiner scores", 2.0 * weights * tokens, seconds(lambda: refiner.model.score(pairs))


def _timings(parts: Parts, count: int, scratch: Path) -> Iterator[Timing]:
    questions = [example.question for example in parts.data.eval[:count]]
    agent = Environment.around(parts.agent(refined=False, answering=False))
    after = {rounds: searched(agent, questions, rounds) for rounds in (1, 2)}
    if isinstance(refiner := parts.trained_part("refiner"), TrainedRefiner):
        yield _refiner(refiner, after[1])
    for name, rounds in (("Questioner", 1), ("Answerer", 2)):
        if isinstance(role := getattr(parts, name.lower()), Reasoner):
            yield from _role(name, role, after[rounds], scratch)


def _measure(config: Config, count: int) -> list[Timing]:
    with tempfile.TemporaryDirectory() as scratch:
        return [
            ("Matrix products in fp32", matrix_rate(), 1.0),
            *_timings(loaded(config, Path(scratch)), count, Path(scratch)),
        ]


def table(config: Config, count: int, turns: int) -> list[Row]:
    """A stage in int8 or bf16 can exceed the first row's rate."""
    taken = [in_subprocess(_measure, config, count) for _ in range(turns)]
    rates = {same[0][0]: median(work / spent / 1e9 for _, work, spent in same) for same in zip(*taken, strict=True)}
    limit = next(iter(rates.values()))
    return [{"name": name, "rate": rate, "ratio": rate / limit, "peak_gb": None} for name, rate in rates.items()]
