"""The files of an evaluation."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from imrag.errors import RunError, first_line
from imrag.evaluation.metrics import predictions, summarise
from imrag.evaluation.records import Record
from imrag.files import read_json, write_json, write_jsonl

FILES = ("predictions.json", "monologues.jsonl", "metrics.json")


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
    if not isinstance(metrics, dict) or "setting" not in metrics:
        raise RunError(f"{folder / 'metrics.json'} was not written by an imrag evaluation")
    path = folder / "monologues.jsonl"
    try:
        records = [json.loads(line) for line in path.read_bytes().splitlines()]
    except (OSError, ValueError) as error:
        raise RunError(f"{path} is missing or damaged: {first_line(error)}") from error
    if len(records) != metrics["n"]:
        raise RunError(f"{path} holds {len(records)} monologues, but metrics.json counts {metrics['n']}")
    return Results(name=name, metrics=metrics, records=records)
