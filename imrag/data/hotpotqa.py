"""HotpotQA, in the official layout or the Hub's."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pydantic import NonNegativeInt, PositiveInt

from imrag import progress
from imrag.data.records import Located, as_text, read_file, read_hub
from imrag.data.splits import Splits, split
from imrag.errors import DataError
from imrag.types import Example, Labels, Passage, Question

_SPLIT = re.compile(r"\w+(\[[-\d%:]*\])?(\+\w+(\[[-\d%:]*\])?)*")


def load(
    *,
    train: str | None,
    eval: str,
    hub: str = "hotpotqa/hotpot_qa",
    hub_config: str | None = "distractor",
    limit: PositiveInt | None = None,
    train_limit: PositiveInt | None = None,
    validation: NonNegativeInt = 200,
) -> Splits:
    """`train` and `eval` are each a file or a Hub split, such as `train[:2250]`."""

    def is_file(source: str) -> bool:
        return Path(source).is_file() or not _SPLIT.fullmatch(source)

    # Files first: a mistyped path should not wait for a download.
    sources = sorted({eval} if train is None else {train, eval}, key=lambda source: (not is_file(source), source))
    examples = {
        source: read(Path(source).expanduser()) if is_file(source) else parse(read_hub(hub, hub_config, source), source)
        for source in sources
    }
    return split(
        [] if train is None else examples[train],
        examples[eval],
        limit=limit,
        train_limit=train_limit,
        validation=validation,
    )


def read(path: Path) -> list[Example]:
    return parse(read_file(path), str(path))


def parse(rows: Iterable[Located], source: str) -> list[Example]:
    examples: list[Example] = []
    places: dict[str, str] = {}
    for place, row in rows:
        try:
            example = _example(row)
        except ValueError as error:
            raise DataError(f"{place}: {error}") from error
        if example.question.id in places:
            raise DataError(f"{place}: id '{example.question.id}' is also at {places[example.question.id]}")
        places[example.question.id] = place
        examples.append(example)
    if not examples:
        raise DataError(f"{source}: holds no questions")
    if odd := [example.question.id for example in examples if _names_missing_sentence(example)]:
        progress.warn(
            f"{source}: {len(odd)} question(s), the first {odd[0]}, name a supporting sentence "
            "that the paragraph lacks; the labels are kept for scoring"
        )
    return examples


def _example(row: Any) -> Example:
    if not isinstance(row, dict):
        raise ValueError(f"expected an object with '_id' and 'question', found {type(row).__name__}")
    id_key = "id" if "id" in row and "_id" not in row else "_id"
    question = Question(id=as_text(row.get(id_key), id_key), text=as_text(row.get("question"), "question").strip())
    if not question.text:
        raise ValueError("'question' is empty")
    paragraphs = paragraphs_of(row)
    return Example(
        question=question,
        paragraphs=tuple(paragraphs),
        labels=_labels(row, paragraphs),
        type=as_text(row["type"], "type") if row.get("type") else None,
        level=as_text(row["level"], "level") if row.get("level") else None,
    )


def paragraphs_of(row: dict[str, Any]) -> list[Passage]:
    paragraphs = []
    for title, sentences in _pairs(row, "context", "sentences"):
        if not isinstance(sentences, list):
            raise ValueError(f"'context': the sentences of '{title}' must be a list")
        paragraphs.append(Passage(title=title, sentences=tuple(as_text(text, "context") for text in sentences)))
    return paragraphs


def _labels(row: dict[str, Any], paragraphs: list[Passage]) -> Labels | None:
    facts = [(title, sentence_number(number)) for title, number in _pairs(row, "supporting_facts", "sent_id")]
    if row.get("answer") in (None, "") and not facts:
        return None
    by_title = {passage.title: passage for passage in paragraphs}
    return Labels(
        answer=as_text(row.get("answer"), "answer"),
        supporting_facts=tuple(facts),
        gold=tuple(by_title[title] for title in dict(facts) if title in by_title),
    )


def _pairs(row: dict[str, Any], key: str, column: str) -> list[tuple[str, Any]]:
    """The official files hold [title, value] pairs; the Hub holds two parallel lists."""
    value = row.get(key)
    if value is None:
        return []
    if isinstance(value, dict):
        titles, values = value.get("title"), value.get(column)
        if not (isinstance(titles, list) and isinstance(values, list) and len(titles) == len(values)):
            raise ValueError(f"'{key}' needs lists 'title' and '{column}' of the same length")
        value = [list(pair) for pair in zip(titles, values, strict=True)]
    if not isinstance(value, list) or not all(isinstance(pair, list) and len(pair) == 2 for pair in value):
        raise ValueError(f"'{key}' must be a list of [title, {column}] pairs")
    return [(as_text(title, key), item) for title, item in value]


def sentence_number(value: Any) -> int:
    """Spreadsheets and data frames turn 2 into 2.0 or "2"."""
    if not re.fullmatch(r"-?\d+(\.0*)?", str(value).strip()):
        raise ValueError(f"a supporting fact's sentence number must be a whole number, found {value!r}")
    return int(float(value))


def _names_missing_sentence(example: Example) -> bool:
    if example.labels is None:
        return False
    lengths = {passage.title: len(passage.sentences) for passage in example.labels.gold}
    return any(title in lengths and not 0 <= n < lengths[title] for title, n in example.labels.supporting_facts)
