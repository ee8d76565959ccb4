"""Runs any of the benchmarks."""

import argparse
import platform
import re
import sys
from collections.abc import Iterator, Sequence
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from imrag.errors import ConfigError, ImragError
from imrag.loading.compose import composed_for, resolved
from imrag.loading.parts import Parts
from imrag.retrieval.search_loop import SearchLoop
from imrag.runtime.files import write_json
from imrag.runtime.progress import quieten_libraries
from imrag.runtime.runs import Config

from . import commands
from .turns import Row

_PARTS = ("ask", "serve", "engines", "evaluation", "rl-step", "ppo")
_OTHERS = ("bm25", "declining", "documents", "pictures")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description="Runs each side in turn on the CPU, and prints Markdown tables. Leave the machine idle meanwhile.",
        epilog=f"These, as the first argument, are benchmarks with a --help of their own: {', '.join(_OTHERS)}.",
    )
    text = "as for `imrag eval`: the agent and its data (default: run=pretrained)"
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help=text)
    parser.add_argument("--only", choices=_PARTS, action="append", help="may be repeated (default: all)")
    parser.add_argument("--steps", type=int, default=1, help="of training, for each side (default: 1)")
    parser.add_argument("--questions", type=int, default=20, help="to read and evaluate on (default: 20)")
    parser.add_argument("--turns", type=int, default=3, help="a figure is the median of this many (default: 3)")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the tables here")
    text = "of an environment that has the peer (default: one is installed under the cache)"
    parser.add_argument("--peer-python", type=Path, metavar="FILE", help=text)
    return parser


def _cell(value: Any) -> str:
    return f"{value:,.2f}" if isinstance(value, float) else f"{value:,}" if isinstance(value, int) else str(value)


def _show(title: str, rows: Sequence[Row]) -> None:
    print(f"\n{title}\n\n| {' | '.join(rows[0])} |\n{'|---' * len(rows[0])}|")
    for row in rows:
        print(f"| {' | '.join(map(_cell, row.values()))} |", flush=True)


def _config(overrides: Sequence[str]) -> Config:
    named = any(override.startswith(("run=", "experiment=")) for override in overrides)
    with composed_for("eval", [*([] if named else ["run=pretrained"]), *overrides]) as composed:
        config = resolved(composed)
    config |= {"device": "cpu", "precision": config["precision"] or "auto"}
    config["stages"] = {"eval": config["stages"]["eval"]}
    Parts(config).validate()
    return config


def _tables(parsed: argparse.Namespace) -> Iterator[tuple[str, list[Row]]]:
    config, chosen, turns = _config(parsed.overrides), parsed.only or _PARTS, parsed.turns
    parts = Parts(config)
    examples = parts.data.eval[: parsed.questions]
    # These come first, since a child process's peak memory starts at its parent's.
    if "ask" in chosen:
        yield "One question from the command line, runs a minute", commands.ask(examples, parts.cache, turns)
    if "serve" in chosen:
        yield "imrag serve, questions a second", commands.serve(examples, parts.cache, turns)

    from . import engines, evaluation, peer, rl_step, training

    agent, questions = parts.agent(refined=False, answering=False), [example.question for example in parts.data.eval]
    if not isinstance(agent, SearchLoop):
        raise ConfigError("the benchmark needs an agent that searches in rounds, such as agent=im_rag")
    python = partial(peer.environment, parts.cache) if parsed.peer_python is None else lambda: parsed.peer_python
    if "engines" in chosen:
        monologues = evaluation.searched(agent, questions[: len(examples)], rounds=1)
        yield from engines.tables(monologues, parts.models, python(), turns)
    if "evaluation" in chosen:
        yield "Evaluation, questions a second", evaluation.table(config, len(examples), turns)
    if "rl-step" in chosen:
        yield "GRPO on SmolLM2-135M, steps a minute", rl_step.table(config, parsed.steps, turns)
    for case in training.CASES if "ppo" in chosen else ():
        monologues = evaluation.searched(agent, questions[: parsed.steps * case.transitions], rounds=1)
        yield training.table(training.job_for(case, monologues, parts.models, parsed.steps), python(), turns)


def _processor() -> str:
    import torch

    about = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", about.read_text()) if about.exists() else None
    features = torch.backends.cpu.get_cpu_capability()
    return f"{named[1] if named else platform.processor()}, {features}, {torch.get_num_threads()} threads"


def _run(arguments: Sequence[str]) -> None:
    parser = _parser()
    parsed = parser.parse_intermixed_args(arguments)
    if min(parsed.steps, parsed.questions, parsed.turns) < 1:
        parser.error("it takes at least one step, one question and one turn")
    written: list[Row] = []
    print(_processor())
    for title, rows in _tables(parsed):
        _show(title, rows)
        written += [{"table": title, **row} for row in rows]
        if parsed.json:
            write_json(parsed.json, written)


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    quieten_libraries()
    try:
        if arguments and arguments[0] in _OTHERS:
            import_module(f"benchmarks.{arguments[0]}").main(arguments[1:])
        else:
            _run(arguments)
    except (ImragError, OSError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
