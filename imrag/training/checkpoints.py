"""Checkpoints inside an unfinished stage. One counts only once it is marked whole, with its files' checksums."""

import json
import shutil
from pathlib import Path

from imrag import migrations
from imrag.errors import DamagedError
from imrag.runtime import progress
from imrag.runtime.files import check_files, checksums, write_json

_WHOLE = "whole"
_PREVIOUS = "previous"


def path_for(folder: Path, step: int) -> Path:
    return folder / f"checkpoint-{step}"


def latest(folder: Path) -> Path | None:
    """Returns the last checkpoint that is sound, and deletes the damaged ones after it."""
    for checkpoint in [*reversed(_whole(folder)), *(mark.parent for mark in folder.glob(f"{_PREVIOUS}/{_WHOLE}"))]:
        try:
            _check(checkpoint)
        except DamagedError as error:
            progress.warn(f"{error.fault}; going back to the checkpoint before, or else to the start of the stage")
            _delete(checkpoint)
        else:
            return checkpoint
    return None


def commit(checkpoint: Path) -> None:
    """Marks a checkpoint as whole, and only then drops the others, except the one before it."""
    write_json(checkpoint / _WHOLE, {"checksums": checksums(checkpoint, without=_WHOLE)})
    folder = checkpoint.parent
    if earlier := [other for other in _whole(folder) if other != checkpoint]:
        _delete(folder / _PREVIOUS)
        earlier[-1].rename(folder / _PREVIOUS)
    for other in folder.glob("checkpoint-*"):
        if other != checkpoint:
            _delete(other)


def _whole(folder: Path) -> list[Path]:
    marked = (mark.parent for mark in folder.glob(f"checkpoint-*[0-9]/{_WHOLE}"))
    return sorted(marked, key=lambda path: int(path.name.rpartition("-")[2]))


def _delete(checkpoint: Path) -> None:
    (checkpoint / _WHOLE).unlink(missing_ok=True)
    shutil.rmtree(checkpoint, ignore_errors=True)


def _check(checkpoint: Path) -> None:
    try:
        expected = dict(json.loads(migrations.checkpoint_mark((checkpoint / _WHOLE).read_text("utf-8")))["checksums"])
    except (KeyError, TypeError, ValueError) as error:
        raise DamagedError(f"{checkpoint / _WHOLE} is damaged") from error
    check_files(checkpoint, expected)
