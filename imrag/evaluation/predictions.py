"""Writes and reads predictions in the layouts of the official scorers."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from imrag.data.ids import Twin
from imrag.data.layouts import sentence_number
from imrag.data.records import as_text, errors_at
from imrag.errors import DataError
from imrag.evaluation.official import Fact, warn_of_misjudged
from imrag.evaluation.other_systems import is_foreign, read_monologues
from imrag.evaluation.records import Record
from imrag.formats.files import read_json, read_rows
from imrag.formats.json_rows import json_rows
from imrag.runtime.files import write_json, write_jsonl
from imrag.types import Benchmark, Example

Predictions = tuple[dict[str, str], dict[str, list[Fact]]]
"""The answers and the supporting facts, by question id."""


def write_predictions(folder: Path, records: Sequence[Record], examples: Sequence[Example]) -> None:
    """Writes HotpotQA's layout, and what the scorer of the examples' own data set needs besides."""
    by_id = {record.monologue.question.id: record for record in records}
    document: dict[str, Any] = {
        "answer": {id_: r.monologue.answer for id_, r in by_id.items() if r.monologue.answer is not None},
        "sp": {id_: r.facts for id_, r in by_id.items() if r.facts is not None},
    }
    if any(example.benchmark is Benchmark.TWO_WIKI for example in examples):
        # No agent predicts Wikidata triples, but the scorer insists on the key.
        document["evidence"] = {id_: [] for id_ in by_id}
    write_json(folder / "predictions.json", document)
    if any(example.cites_paragraphs for example in examples):
        write_jsonl(folder / "predictions.jsonl", _musique_lines(by_id, examples))
    warn_of_misjudged(document["answer"], examples)


def _musique_lines(records: Mapping[str, Record], examples: Sequence[Example]) -> list[dict[str, Any]]:
    """The scorer wants a line for each row of the gold file, in its order."""
    placed, row = [], 0
    for example in examples:
        record, twin = records[example.question.id], example if isinstance(example, Twin) else None
        line = {
            "id": twin.shared_id if twin else example.question.id,
            "predicted_answer": record.monologue.answer or "",
            "predicted_support_idxs": [number for _, number in record.facts or ()],
            "predicted_answerable": True,
        }
        row = twin.row if twin else row
        placed.append((row, line))
        if twin and twin.unanswerable_row is not None:
            # Only the labels tell the twins apart, so a prediction of "unanswerable" would be copied from them.
            placed.append((twin.unanswerable_row, line))
    return [line for _, line in sorted(placed, key=lambda pair: pair[0])]


def read_predictions(path: Path, examples: Mapping[str, Example]) -> Predictions:
    """A null counts as a missing prediction."""
    if is_foreign(path):
        monologues = read_monologues(path, (example.question for example in examples.values()))
        return {monologue.question.id: monologue.answer or "" for monologue in monologues}, {}
    _, first = next(read_rows(path, json_rows), (None, None))
    if isinstance(first, dict) and any(key.startswith("predicted_") for key in first):
        return _read_musique(path, examples)
    document = read_json(path)
    if not isinstance(document, dict) or not {"answer", "sp"} & document.keys():
        raise DataError(
            f'{path}: expected {{"answer": {{id: text}}, "sp": {{id: [[title, sentence]]}}}}, '
            "MuSiQue's lines with 'id' and 'predicted_answer', FlashRAG's output or Search-R1's trajectories"
        )

    def section(key: str) -> dict[str, Any]:
        values = document.get(key) or {}
        if not isinstance(values, dict):
            raise DataError(f"{path}: '{key}' must map question ids to predictions")
        return {id_: value for id_, value in values.items() if value is not None}

    answers, facts = {}, {}
    for id_, answer in section("answer").items():
        if isinstance(answer, bool | list | dict):
            raise DataError(f"{path}: the answer for {id_} must be text, found {type(answer).__name__}")
        answers[id_] = str(answer)
    for id_, pairs in section("sp").items():
        try:
            facts[id_] = [(str(title), sentence_number(number)) for title, number in pairs]
        except (TypeError, ValueError) as error:
            raise DataError(f"{path}: 'sp' for {id_} must be a list of [title, sentence number] pairs") from error
    return answers, facts


def _read_musique(path: Path, examples: Mapping[str, Example]) -> Predictions:
    lines: dict[str, list[tuple[str, Any]]] = defaultdict(list)
    for location, row in read_rows(path, json_rows):
        with errors_at(location):
            if not isinstance(row, dict) or "predicted_answer" not in row:
                raise ValueError("expected an object with 'id' and 'predicted_answer'")
            lines[as_text(row.get("id"), "id")].append((location, row))
    answers, facts = {}, {}
    for id_, repeated in lines.items():
        location, row = _own_line(id_, repeated, examples.get(id_))
        with errors_at(location):
            if row["predicted_answer"] is not None:
                answers[id_] = as_text(row["predicted_answer"], "predicted_answer")
            if (cited := row.get("predicted_support_idxs")) is None:
                continue
            if not isinstance(cited, list):
                raise ValueError("'predicted_support_idxs' must be a list of numbers")
            titles = dict(enumerate(p.title for p in examples[id_].paragraphs)) if id_ in examples else {}
            numbers = [sentence_number(number, "'predicted_support_idxs'") for number in cited]
            facts[id_] = [(titles.get(number, ""), number) for number in numbers]
    return answers, facts


def _own_line(id_: str, lines: list[tuple[str, Any]], example: Example | None) -> tuple[str, Any]:
    if len(lines) == 2 and isinstance(example, Twin) and example.unanswerable_row is not None:
        return lines[example.unanswerable_row < example.row]
    if len(lines) > 1 and example is not None:
        raise DataError(f"{lines[-1][0]}: id '{id_}' is also predicted at {lines[0][0]}")
    return lines[0]
