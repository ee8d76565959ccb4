"""The files of an evaluation."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from imrag.data.records import read_file
from imrag.errors import DataError, RunError
from imrag.evaluation.metrics import predictions, summarise
from imrag.evaluation.records import Record
from imrag.evaluation.shapes import Metrics, MonologueLine
from imrag.runtime.files import read_json, write_json, write_jsonl

FILES = ("predictions.json", "monologues.jsonl", "metrics.json")
_COUNTED = ("query", "generated", "valid")


@dataclass(frozen=True, kw_only=True)
class Results:
    name: str
    metrics: dict[str, Any]
    records: list[Record]


def write_results(folder: Path, records: Iterable[Record], extra: dict[str, Any]) -> None:
    """Candidates and passages are most of a record, and no figure needs them, so they pass straight to the file."""
    light: list[Record] = []

    def noted() -> Iterator[Record]:
        for record in records:
            rounds = {key: [{k: r[k] for k in _COUNTED} for r in record[key]] for key in ("rounds", "abandoned")}
            light.append(record | rounds)
            yield record

    write_jsonl(folder / "monologues.jsonl", noted())
    write_json(folder / "predictions.json", predictions(light))
    write_json(folder / "metrics.json", summarise(light) | extra)


def read_results(folder: Path, name: str) -> Results:
    metrics = read_json(folder / "metrics.json")
    _check(metrics, Metrics, f"{folder / 'metrics.json'} was not written by an imrag evaluation")
    path = folder / "monologues.jsonl"
    records = read_lines(path, MonologueLine)
    if len(records) != metrics["n"]:
        raise RunError(f"{path} holds {len(records)} monologues, but metrics.json counts {metrics['n']}")
    return Results(name=name, metrics=metrics, records=records)


def read_lines(path: Path, shape: type[BaseModel]) -> list[Record]:
    """Read back JSON Lines that a run wrote."""
    try:
        rows = list(read_file(path))
    except DataError as error:
        raise RunError(f"{error}; the file is missing or damaged") from error
    for place, row in rows:
        _check(row, shape, f"{place} is damaged")
    return [row for _, row in rows]


def _check(value: object, shape: type[BaseModel], complaint: str) -> None:
    try:
        shape.model_validate(value)
    except ValidationError as error:
        fault = error.errors()[0]
        raise RunError(
            f"{complaint}: {'.'.join(map(str, fault['loc'])) or 'its content'}: {fault['msg'].lower()}"
        ) from error
