"""Checkpoints inside an unfinished stage. One counts only once it is marked whole."""

import shutil
from pathlib import Path

_WHOLE = "whole"


def path_for(folder: Path, step: int) -> Path:
    return folder / f"checkpoint-{step}"


def latest(folder: Path) -> Path | None:
    whole = [mark.parent for mark in folder.glob(f"checkpoint-*/{_WHOLE}")]
    return max(whole, key=lambda path: int(path.name.rpartition("-")[2]), default=None)


def commit(checkpoint: Path) -> None:
    """Mark a checkpoint as whole, and only then drop the others."""
    (checkpoint / _WHOLE).touch()
    for other in checkpoint.parent.glob("checkpoint-*"):
        if other != checkpoint:
            shutil.rmtree(other)
