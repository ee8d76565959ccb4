"""Counts the evaluation questions that the agent was trained on."""

from collections.abc import Iterable
from pathlib import Path

from imrag.data.splits import Splits
from imrag.data.text import words
from imrag.runtime.files import digest, read_record
from imrag.runtime.runs import cure_for

FILE = "trained_on.json"
"""A run keeps its questions' hashes, since a later evaluation may be given other data."""

Hashes = dict[str, list[str]]


def _hash(question: str) -> str:
    return digest(words(question) or question)


def hashes_of(data: Splits) -> Hashes:
    parts = {"train": data.train, "validation": data.validation}
    return {name: [_hash(example.question.text) for example in examples] for name, examples in parts.items()}


def saved_hashes(folder: Path) -> Hashes | None:
    path = folder / FILE
    return read_record(path, cure_for(path), train=list, validation=list) if path.exists() else None


def count_seen(questions: Iterable[str], hashes: Hashes, *, validating: bool) -> int:
    """Validation questions chose the checkpoint, so they count unless they are what was asked for."""
    seen = {*hashes["train"], *(() if validating else hashes["validation"])}
    return sum(_hash(question) in seen for question in questions)
