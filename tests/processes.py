"""The command in a real process that starts at once: a fork of one that has only imported the libraries."""

import gc
import multiprocessing
import os
import sys
from contextlib import contextmanager

from imrag.experiments.cli import main

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["transformers.trainer", "trl.trainer.sft_trainer", "sentence_transformers", "peft"])


def _run(arguments, log, environment):
    gc.freeze()
    os.environ.update(environment)
    with log.open("w") as output:
        os.dup2(output.fileno(), 1)
        os.dup2(output.fileno(), 2)
    sys.exit(main(arguments))


@contextmanager
def forked(arguments, log):
    process = _CONTEXT.Process(target=_run, args=(list(map(str, arguments)), log, dict(os.environ)))
    process.start()
    try:
        yield process
    finally:
        process.kill()
        process.join()
