"""Writes and reads the files of an evaluation."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from imrag.data.records import read_file
from imrag.errors import DataError, RunError
from imrag.evaluation.lines import Line, from_line
from imrag.evaluation.metrics import summarise
from imrag.evaluation.predictions import write_predictions
from imrag.evaluation.records import Record
from imrag.evaluation.significance import Difference, difference
from imrag.runtime.files import read_json, write_json, write_jsonl
from imrag.types import Example

FILES = ("predictions.json", "predictions.jsonl", "monologues.jsonl", "metrics.json")

T = TypeVar("T")


class _Metrics(BaseModel, strict=True):
    n: int
    intervals: dict[str, list[float]]
    setting: dict[str, object]


@dataclass(frozen=True, kw_only=True)
class Results:
    metrics: dict[str, Any]
    records: list[Record] = field(repr=False)

    @property
    def ceiling(self) -> bool:
        return bool(self.metrics["setting"].get("ceiling"))

    def compare(self, baseline: "Results", metric: str = "f1") -> Difference:
        """Returns the lead over `baseline`, paired on the questions that both have."""
        ours, theirs = (
            {r.monologue.question: r.metrics[metric] for r in side.records if metric in r.metrics}
            for side in (self, baseline)
        )
        if not (shared := [question for question in ours if question in theirs]):
            raise DataError(f"the two evaluations share no question that has '{metric}'")
        return difference([ours[question] for question in shared], [theirs[question] for question in shared])


def write_results(folder: Path, lines: Iterable[Line], extra: dict[str, Any], examples: Sequence[Example] = ()) -> None:
    """Candidates and passages are most of a line, and no metric needs them, so they stream to the file."""
    records = []

    def stream() -> Iterator[Line]:
        for line in lines:
            records.append(_parse(line, partial(from_line, with_passages=False), "a monologue cannot be saved"))
            yield line

    write_jsonl(folder / "monologues.jsonl", stream())
    write_predictions(folder, records, examples)
    write_json(folder / "metrics.json", summarise(records) | extra)


def read_results(folder: Path) -> Results:
    metrics = read_json(folder / "metrics.json")
    _parse(metrics, _Metrics.model_validate, f"{folder / 'metrics.json'} was not written by an imrag evaluation")
    path = folder / "monologues.jsonl"
    records = read_lines(path, from_line)
    if len(records) != metrics["n"]:
        raise RunError(f"{path} holds {len(records)} monologues, but metrics.json counts {metrics['n']}")
    return Results(metrics=metrics, records=records)


def read_lines(path: Path, parser: Callable[[Any], T]) -> list[T]:
    """Reads back JSON Lines that a run wrote."""
    try:
        return [_parse(row, parser, f"{location} is damaged") for location, row in read_file(path)]
    except DataError as error:
        raise RunError(f"{error}; the file is missing or damaged") from error


def _parse(value: object, parser: Callable[[Any], T], message: str) -> T:
    try:
        return parser(value)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"])) or "its content"
        raise RunError(f"{message}: {key}: {first['msg'].lower()}") from error
    except (AttributeError, TypeError, ValueError) as error:
        raise RunError(f"{message}: {error}") from error
