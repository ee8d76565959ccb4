"""The files of an evaluation."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from imrag.data.records import read_file
from imrag.errors import DataError, RunError
from imrag.evaluation.metrics import predictions, summarise
from imrag.evaluation.records import Record
from imrag.files import read_json, write_json, write_jsonl

FILES = ("predictions.json", "monologues.jsonl", "metrics.json")
_RECORD_KEYS = ("id", "question", "type", "rounds", "evidence", "evidence_ids", "answer", "sp", "stop", "tokens")


@dataclass(frozen=True, kw_only=True)
class Results:
    name: str
    metrics: dict[str, Any]
    records: list[Record]


def write_results(folder: Path, records: Sequence[Record], extra: dict[str, Any]) -> None:
    write_json(folder / "predictions.json", predictions(records))
    write_jsonl(folder / "monologues.jsonl", records)
    write_json(folder / "metrics.json", summarise(records) | extra)


def read_results(folder: Path, name: str) -> Results:
    metrics = read_json(folder / "metrics.json")
    if not isinstance(metrics, dict) or not {"setting", "n", "intervals"} <= metrics.keys():
        raise RunError(f"{folder / 'metrics.json'} was not written by an imrag evaluation")
    path = folder / "monologues.jsonl"
    records = read_lines(path, _RECORD_KEYS)
    if len(records) != metrics["n"]:
        raise RunError(f"{path} holds {len(records)} monologues, but metrics.json counts {metrics['n']}")
    return Results(name=name, metrics=metrics, records=records)


def read_lines(path: Path, keys: Sequence[str]) -> list[Record]:
    """Read back JSON Lines that a run wrote, each an object with these keys."""
    try:
        rows = list(read_file(path))
    except DataError as error:
        raise RunError(f"{error}; the file is missing or damaged") from error
    for place, row in rows:
        if missing := [key for key in keys if not isinstance(row, dict) or key not in row]:
            raise RunError(f"{place}: damaged, it has no '{missing[0]}'")
    return [row for _, row in rows]
