"""The command in a real process that starts at once: a fork of one that has only imported the libraries."""

import gc
import multiprocessing
import os
import signal
import sys
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from imrag.experiments.cli import main
from imrag.retrieval import term_ids, vectors

SHARD_SIZE = 50
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["transformers.trainer", "trl.trainer.sft_trainer", "sentence_transformers", "peft"])


def _run(arguments, log, environment, prepare):
    gc.freeze()
    if prepare:
        prepare()
    os.environ.update(environment)
    with log.open("w") as output:
        os.dup2(output.fileno(), 1)
        os.dup2(output.fileno(), 2)
    sys.exit(main(arguments))


@contextmanager
def forked(arguments, log, prepare=None):
    process = _CONTEXT.Process(target=_run, args=(list(map(str, arguments)), log, dict(os.environ), prepare))
    process.start()
    try:
        yield process
    finally:
        process.kill()
        process.join()


def _die_at(fatal):
    term_ids.SHARD_SIZE = vectors.SHARD_SIZE = SHARD_SIZE
    replace = Path.replace

    def dying(self, target):
        if Path(target).match(fatal):
            os.kill(os.getpid(), signal.SIGKILL)
        return replace(self, target)

    Path.replace = dying


def kill_before_writing(fatal, *arguments):
    """Runs the command, and kills it just before a file that matches `fatal` would be put in place."""
    log = Path("killed.log").absolute()
    with forked(arguments, log, partial(_die_at, fatal)) as process:
        process.join()
    assert process.exitcode == -signal.SIGKILL, log.read_text()
