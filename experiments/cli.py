"""The `imrag` command. Only the chosen command is imported, so that `--help` and `score` start at once."""

import argparse
import atexit
import gc
import signal
import sys
import threading
from collections.abc import Sequence
from importlib import import_module

from imrag.errors import ImragError
from imrag.runtime.files import is_disk_full
from imrag.runtime.progress import quieten_libraries
from imrag.runtime.terminal import discard_output, printable
from imrag.runtime.version import __version__

_COMMANDS = {
    "train": "run a recipe's stages; the same command again resumes",
    "eval": "evaluate a trained run, or a baseline",
    "index": "index documents or a corpus; the same command again resumes or updates",
    "ask": "answer a question from an index, citing sentences",
    "serve": "serve retrieval and answers over HTTP",
    "prefetch": "download a recipe's models and data, for machines without a network",
    "export": "write a run's models for use without imrag, or push the run to the Hub",
    "score": "print the official figures for a file of predictions, as JSON",
    "report": "compare evaluations in one table, with paired tests, and write it out",
}
_PRINT_ONLY = frozenset(["--help", "-h", "--hydra-help", "--version", "--cfg", "-c", "--info", "-i"])
_EXAMPLES = """\
examples:
  imrag train experiment=demo
  imrag train out=runs/mine
  imrag eval run=runs/mine checkpoint=warmup answerer=none
  imrag train experiment=demo ablation=full,no_ppo out=runs/sweep --multirun
  imrag report runs/sweep --out report.html
  imrag index abstracts.jsonl.gz retriever=hybrid out=wiki
  imrag index notes out=notes-index
  imrag ask "Who wrote the report?" index=notes-index
  imrag serve index=wiki
  imrag export runs/mine out=exported
  imrag score runs/mine/predictions.json hotpot_dev_distractor_v1.json

`imrag COMMAND --help` says more.
"""


def _dispatch(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(
        prog="imrag",
        description="Train and benchmark agents that answer multi-hop questions by searching in several rounds.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"imrag {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, text in _COMMANDS.items():
        commands.add_parser(name, help=text)
    command = parser.parse_args(arguments[:1] or ["--help"]).command
    quieten_libraries()
    import_module(f"imrag.experiments.commands.{command}").main(arguments[1:])


def _flush() -> None:
    try:
        sys.stdout.flush()
    except BrokenPipeError:
        discard_output()
    except (OSError, AttributeError):
        pass  # Python reports any other failure as it exits, and a closed output is None.


def _report_thread(failure: threading.ExceptHookArgs) -> None:
    """TensorBoard's thread hands a full disk on to the main one, which reports it."""
    if not is_disk_full(failure.exc_value):
        threading.__excepthook__(failure)


def main(arguments: Sequence[str] | None = None) -> int:
    if arguments is None:
        arguments = sys.argv[1:]
        # Walking the libraries' objects, again and again as they load and once more at exit, is a quarter of start-up.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
    if threading.excepthook is threading.__excepthook__:
        threading.excepthook = _report_thread
    try:
        _dispatch(arguments)
    except BrokenPipeError:
        # Work that was cut short gets the status that SIGPIPE would have given it.
        return 0 if not arguments or _PRINT_ONLY & {argument.partition("=")[0] for argument in arguments} else 141
    except (ImragError, OSError) as error:
        print(printable(f"error: {error}"), file=sys.stderr)
        return 1
    except KeyboardInterrupt as interrupt:
        resumes = arguments[0] in ("train", "eval", "index", "prefetch")
        print("stopped" + "; run the same command again to resume" * resumes, file=sys.stderr)
        return 128 + int(getattr(interrupt, "number", signal.SIGINT))
    finally:
        _flush()
    return 0
