"""Times evaluation against a plain loop, and against itself on one core. No side finds results in the cache."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch

from imrag.evaluation.records import to_record
from imrag.loading.parts import Parts
from imrag.loading.saved_runs import load_weights, trained_weights
from imrag.models.chat import Reply
from imrag.models.pool import Models
from imrag.models.prompts import Request
from imrag.reasoner.reasoner import Reasoner
from imrag.retrieval.search_loop import SearchLoop
from imrag.runtime.runs import Config
from imrag.types import Monologue, Question

from .meter import in_subprocess, peak_gb, seconds
from .turns import Row, compare, count_matches, fresh_cache


def loaded(config: Config, scratch: Path, *, stock_kernels: bool = False) -> Parts:
    parts = Parts(config | {"reward": {}})
    parts.models = Models(cache=scratch, seed=parts.seed, **parts.hardware(), stock_kernels=stock_kernels)
    parts.agent()
    load_weights(parts, trained_weights(config))
    return parts


def searched(agent: SearchLoop, questions: Sequence[Question], rounds: int) -> list[Monologue]:
    """Any queries will do for timing, so each is the question itself."""
    monologues = [Monologue(question=question) for question in questions]
    for _ in range(rounds):
        agent.play_round(monologues, [question.text for question in questions])
    return monologues


def _generate(role: Reasoner, requests: Sequence[Request], *_: Any) -> list[Reply]:
    """Generates naively, one prompt at a time."""
    model, written = role.language_model, []
    model.activate()
    for prompt in map(role.fit, requests):
        ids = torch.tensor([prompt.ids], device=model.device)
        greedy = {"do_sample": False, "repetition_penalty": 1.0, "max_new_tokens": role.max_new_tokens}
        output = model.module.generate(input_ids=ids, attention_mask=torch.ones_like(ids), **greedy)[0].tolist()
        action = tuple(output[1 if model.encoder_decoder else len(prompt.ids) :])
        text, cut = model.tokenizer.decode(action, prompt.text), action[-1] not in model.end_ids
        written.append(Reply(text=text, read=len(prompt.ids), written=len(action), trimmed=prompt.trimmed, cut=cut))
    return written


def side(config: Config, count: int, loop: bool, one_core: bool = False) -> Row:
    if one_core:
        torch.set_num_threads(1)
        os.environ["TOKENIZERS_PARALLELISM"] = "false"
    with fresh_cache(Path(config["cache"]).expanduser()) as scratch:
        parts = loaded(config, scratch, stock_kernels=loop)
        for role in [getattr(parts, group) for group in parts.takes("agent")] if loop else ():
            if isinstance(role, Reasoner):
                vars(role)["_generate_locally"] = partial(_generate, role)
        agent, examples = parts.agent(), parts.data.eval[:count]
        size, monologues = 1 if loop else config["stages"]["eval"]["chunk_size"], []

        def run() -> None:
            for start in range(0, len(examples), size):
                monologues.extend(agent.run([example.question for example in examples[start : start + size]]))

        # Weights are paged in and packed at first use, which is a cost of starting and not of a question.
        agent.run([example.question for example in parts.data.eval[count : count + 2]])
        elapsed = seconds(run)
        records = [to_record(*pair, parts.rewards) for pair in zip(monologues, examples, strict=True)]
    predictions = [
        (m.answer, [passage.id for passage in m.evidence], record.facts, [round_.query for round_ in m.rounds])
        for m, record in zip(monologues, records, strict=True)
    ]
    return {
        "seconds": elapsed,
        "peak_gb": peak_gb(),
        "predictions": predictions,
    }


def table(config: Config, count: int, turns: int) -> list[Row]:
    settings = {
        "A plain fp32 loop": ("fp32", True, False),
        "imrag, one core": ("auto", False, True),
        "imrag": ("auto", False, False),
    }
    sides = {
        name: partial(in_subprocess, side, config | {"precision": precision}, count, *rest)
        for name, (precision, *rest) in settings.items()
    }
    return count_matches(compare(sides, count, turns), "predictions")
