"""Scores a file of predictions in the official layout against a file of labelled questions."""

from pathlib import Path
from statistics import fmean
from typing import Any

from imrag.data.columns import Columns
from imrag.data.layouts import sentence_number
from imrag.data.questions import read_aliases, read_questions
from imrag.errors import DataError
from imrag.evaluation.official import KEYS, Fact, question_scores
from imrag.formats.files import read_json


def score_files(
    predictions: Path, gold: Path, aliases: Path | None = None, columns: Columns | None = None
) -> dict[str, float | None]:
    answers, facts = read_predictions(predictions)
    labels = {}
    for example in read_questions(gold, read_aliases(aliases), columns, needs_labels=True):
        if example.labels is None:
            raise DataError(f"{gold}: question {example.question.id} has no answer, so the file cannot be scored on")
        labels[example.question.id] = example.labels
    rows = [question_scores(answers.get(id_), facts.get(id_), label) for id_, label in labels.items()]
    figures = {key: [row[key] for row in rows if key in row] for key in KEYS}
    return {
        **{key: fmean(each) if each else None for key, each in figures.items()},
        "n": len(rows),
        "missing_answers": len(labels.keys() - answers.keys()),
        "missing_sp": len(labels.keys() - facts.keys()),
    }


def read_predictions(path: Path) -> tuple[dict[str, str], dict[str, list[Fact]]]:
    """A null counts as a missing prediction."""
    document = read_json(path)
    if not isinstance(document, dict) or not {"answer", "sp"} & document.keys():
        raise DataError(f'{path}: expected {{"answer": {{id: text}}, "sp": {{id: [[title, sentence]]}}}}')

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
