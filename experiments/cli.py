"""The `imrag` command. Imports are late, so that `--help` and `score` start at once."""

import argparse
import json
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from imrag import __version__
from imrag.errors import ImragError

_EXAMPLES = """\
examples:
  imrag train experiment=demo
  imrag train experiment=hotpotqa_cpu out=runs/cpu
  imrag eval run=runs/cpu checkpoint=warmup answerer=none
  imrag train experiment=hotpotqa_cpu ablation=full,no_ppo out=runs/sweep --multirun
  imrag report runs/sweep --out report.html
  imrag index abstracts.jsonl.gz retriever=hybrid out=wiki
  imrag index notes out=notes-index
  imrag ask "Who wrote the report?" index=notes-index
  imrag serve index=wiki
  imrag score runs/cpu/predictions.json hotpot_dev_distractor_v1.json

`imrag COMMAND --help` says more.
"""


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="imrag",
        description="Train and benchmark agents that answer multi-hop questions by searching in several rounds.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"imrag {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    commands.add_parser("train", help="run a recipe's stages; the same command again resumes")
    commands.add_parser("eval", help="evaluate a trained run, or a baseline")
    commands.add_parser("index", help="index documents or a corpus; the same command again resumes or updates")
    commands.add_parser("ask", help="answer a question from an index, citing sentences")
    commands.add_parser("serve", help="serve retrieval and answers over HTTP")
    commands.add_parser("prefetch", help="download a recipe's models and data, for machines without a network")
    text = "print the official figures for a file of predictions, as JSON"
    score = commands.add_parser("score", help=text, description=text)
    score.add_argument("predictions", type=Path, help='{"answer": {id: text}, "sp": {id: [[title, sentence]]}}')
    score.add_argument("gold", type=Path, help="labelled questions, in any layout that `data.eval` takes")
    score.add_argument("--aliases", type=Path, metavar="FILE", help="2WikiMultihopQA's id_aliases.json")
    text = "compare evaluations in one table, with paired tests, and write it out"
    report = commands.add_parser("report", help=text, description=text)
    report.add_argument(
        "folders", type=Path, nargs="+", metavar="DIR", help="the `out` of a run, an evaluation or a sweep"
    )
    text = "write an .html page, or the table as .md, .csv or .tex; may be repeated"
    report.add_argument("--out", type=Path, action="append", default=[], metavar="FILE", help=text)
    report.add_argument("--baseline", metavar="NAME", help="a row's name, folder or override (default: the first row)")
    report.add_argument("--metrics", metavar="A,B", help="which to show and test (default: passage_em,f1,em,sp_f1)")
    return parser


def _dispatch(arguments: Sequence[str]) -> None:
    if arguments and arguments[0] in ("train", "eval", "index", "ask", "serve", "prefetch"):
        from .launch import launch

        launch(arguments[0], arguments[1:])
        return
    parsed = _parser().parse_args(arguments or ["--help"])
    if parsed.command == "score":
        from imrag.evaluation.score_files import score_files

        print(json.dumps(score_files(parsed.predictions, parsed.gold, parsed.aliases), indent=1))
    else:
        from .report import report

        metrics = parsed.metrics and parsed.metrics.replace(",", " ").split()
        report(parsed.folders, outs=parsed.out, baseline=parsed.baseline, metrics=metrics)


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        _dispatch(arguments)
    except (ImragError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt as interrupt:
        resumes = arguments[0] in ("train", "eval", "index", "prefetch")
        print("stopped" + "; run the same command again to resume" * resumes, file=sys.stderr)
        return 128 + int(getattr(interrupt, "number", signal.SIGINT))
    return 0
