"""Scores a file of predictions in an official layout against a file of labelled questions."""

from pathlib import Path
from statistics import fmean

from imrag.data.columns import Columns
from imrag.data.questions import read_aliases, read_questions
from imrag.errors import DataError
from imrag.evaluation.official import KEYS, question_scores, warn_of_misjudged
from imrag.evaluation.predictions import read_predictions


def score_files(
    predictions: Path, gold: Path, aliases: Path | None = None, columns: Columns | None = None
) -> dict[str, float | None]:
    examples = {e.question.id: e for e in read_questions(gold, read_aliases(aliases), columns, needs_labels=True)}
    answers, facts = read_predictions(predictions, examples)
    rows = []
    for id_, example in examples.items():
        if example.labels is None:
            raise DataError(f"{gold}: question {id_} has no answer, so the file cannot be scored on")
        rows.append(question_scores(answers.get(id_), facts.get(id_), example.labels))
    warn_of_misjudged(answers, examples.values())
    metrics = {key: [row[key] for row in rows if key in row] for key in KEYS}
    return {
        **{key: fmean(each) if each else None for key, each in metrics.items()},
        "n": len(rows),
        "missing_answers": len(examples.keys() - answers.keys()),
        "missing_sp": len(examples.keys() - facts.keys()),
    }
