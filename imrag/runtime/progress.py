"""Progress bars and notes, on standard error so that results can be piped."""

import logging
import os
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn, TimeRemainingColumn

from imrag.runtime.terminal import printable

_SECONDS_BETWEEN_LINES = 30
_LIBRARIES = ("transformers", "huggingface_hub", "sentence_transformers")

console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


def note(message: str) -> None:
    console.print(printable(message))


def warn(message: str) -> None:
    console.print(f"warning: {printable(message)}", style="yellow")


@contextmanager
def bar(label: str, total: int | None) -> Iterator[Callable[[int, str], None]]:
    """Yields `show(done, status)`. A log file gets a line now and then in place of a bar."""
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(bar_width=24),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        TimeRemainingColumn(),
        TextColumn("{task.fields[status]}", markup=False),
    )
    last_line = time.monotonic()
    with Progress(*columns, console=console, disable=not console.is_terminal, speed_estimate_period=600) as progress:
        task = progress.add_task(label, total=total, status="")

        def show(done: int, status: str) -> None:
            nonlocal last_line
            progress.update(task, completed=done, status=status)
            if not console.is_terminal and (done == total or time.monotonic() - last_line > _SECONDS_BETWEEN_LINES):
                last_line = time.monotonic()
                note(f"{label} {done}{f'/{total}' if total else ''} {status}".rstrip())

        yield show


def quieten_libraries() -> None:
    """Silences the libraries' advice, which would bury our own lines. The user's settings win."""
    for name, value in [
        ("TRANSFORMERS_VERBOSITY", "error"),
        ("HF_HUB_VERBOSITY", "error"),
        ("DATASETS_VERBOSITY", "error"),
        ("HF_HUB_DISABLE_TELEMETRY", "1"),
    ]:
        os.environ.setdefault(name, value)
    # Hydra prints `--info` through logging, which would answer a closed pipe with a traceback for each line.
    logging.raiseExceptions = False
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
        os.environ.setdefault("HF_DATASETS_DISABLE_PROGRESS_BARS", "1")


@contextmanager
def quiet_libraries() -> Iterator[None]:
    """Does the same for a while, inside a program whose own settings are then restored."""
    from transformers.utils import logging as settings

    loggers = {logger: logger.level for logger in map(logging.getLogger, _LIBRARIES)}
    had_bars = settings.is_progress_bar_enabled()
    # The Hub warns where an environment variable has fixed the choice.
    with warnings.catch_warnings(action="ignore"):
        try:
            settings.disable_progress_bar()
            for logger in loggers:
                logger.setLevel(logging.ERROR)
            yield
        finally:
            for logger, level in loggers.items():
                logger.setLevel(level)
            if had_bars:
                settings.enable_progress_bar()
