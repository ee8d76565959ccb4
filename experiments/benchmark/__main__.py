"""Runs any of the benchmarks."""

import argparse
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from imrag.errors import ConfigError, ImragError
from imrag.protocols import SearchingAgent
from imrag.runtime.progress import quieten_libraries
from imrag.runtime.runs import Config

from ..runner.compose import composed_for, resolved
from ..runner.parts import Parts
from . import bm25
from .meter import in_subprocess

_PARTS = ("training", "evaluation", "limit", "growth")
_LIMIT_QUESTIONS = 64


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m imrag.experiments.benchmark",
        description="Runs each side in turn on the CPU, and prints Markdown tables. Leave the machine idle meanwhile.",
        epilog="With `bm25` as its first argument it measures BM25 instead; see `bm25 --help`.",
    )
    text = "as for `imrag eval`: the agent and its data (default: experiment=hotpotqa_cpu, untrained; give run=DIR)"
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help=text)
    parser.add_argument("--only", choices=_PARTS, action="append", help="may be repeated (default: all)")
    parser.add_argument("--steps", type=int, default=2, help="PPO steps for each side (default: 2)")
    parser.add_argument("--questions", type=int, default=200, help="to evaluate on (default: 200)")
    text = "of an environment that has the peer (default: one is installed under the cache)"
    parser.add_argument("--peer-python", type=Path, metavar="FILE", help=text)
    return parser


def _cell(value: Any) -> str:
    return f"{value:,.2f}" if isinstance(value, float) else f"{value:,}" if isinstance(value, int) else str(value)


def _show(rows: Iterable[dict[str, Any]]) -> None:
    for number, row in enumerate(rows):
        if number == 0:
            print(f"\n| {' | '.join(row)} |\n{'|---' * len(row)}|")
        print(f"| {' | '.join(map(_cell, row.values()))} |", flush=True)


def _config(overrides: Sequence[str]) -> Config:
    named = any(override.startswith(("run=", "experiment=")) for override in overrides)
    with composed_for("eval", [*([] if named else ["experiment=hotpotqa_cpu"]), *overrides]) as composed:
        config = resolved(composed)
    config["device"] = "cpu"
    config["stages"] = {"eval": config["stages"]["eval"]}
    Parts(config).validate()
    return config


def _run(arguments: Sequence[str]) -> None:
    parser = _parser()
    parsed = parser.parse_intermixed_args(arguments)
    if min(parsed.steps, parsed.questions) < 1:
        parser.error("it takes at least one step and one question")
    from . import evaluation, limit, peer, training

    config, chosen = _config(parsed.overrides), parsed.only or _PARTS
    parts = Parts(config)
    agent = parts.agent(refined=False, answering=False)
    if not isinstance(agent, SearchingAgent):
        raise ConfigError("the benchmark needs an agent that searches in rounds, such as agent=im_rag")
    if "training" in chosen:
        python = parsed.peer_python or peer.environment(parts.cache)
        most = parsed.steps * max(case.transitions for case in training.CASES)
        monologues = agent.search([example.question for example in parts.data.eval[:most]], cap=1)
        jobs = [training.job_for(case, monologues, parts.models, parsed.steps) for case in training.CASES]
        _show(training.compare(jobs, python))
    if "evaluation" in chosen:
        _show(evaluation.compare(config, parsed.questions))
    if "limit" in chosen:
        _show(in_subprocess(limit.shares, config, min(parsed.questions, _LIMIT_QUESTIONS)))
    if "growth" in chosen:
        _show(evaluation.growth(config))


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    quieten_libraries()
    try:
        if "bm25" in arguments[:1]:
            bm25.main(arguments[1:])
        else:
            _run(arguments)
    except (ImragError, OSError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
