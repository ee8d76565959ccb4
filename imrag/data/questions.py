"""Reads questions from files or the Hub: HotpotQA's, those of the data sets that followed it, and a user's own."""

from collections.abc import Iterable
from pathlib import Path

from imrag.data import beir
from imrag.data.layouts import Aliases, is_unanswerable, question_row, to_example
from imrag.data.records import as_text, errors_at, is_missing, read_file
from imrag.errors import DataError
from imrag.formats.files import Record
from imrag.runtime import progress
from imrag.types import Example


def read_questions(path: Path, aliases: Aliases | None = None) -> list[Example]:
    folder = beir.folder_of(path)
    return parse(read_file(path) if folder is None else beir.read(path, folder), str(path), aliases or {})


def parse(rows: Iterable[Record], source: str, aliases: Aliases) -> list[Example]:
    examples: list[Example] = []
    locations: dict[str, str] = {}
    unanswerable, numbered = 0, False
    for location, given in rows:
        with errors_at(location):
            row = question_row(given)
            if is_unanswerable(row):
                unanswerable += 1
                continue
            # A file without ids gets its rows' numbers. In one with ids, a missing id is a mistake.
            numbered = is_missing(row.get("id")) and (numbered or not examples)
            example = to_example(row | {"id": len(examples) + 1} if numbered else row, aliases)
        if example.question.id in locations:
            raise DataError(f"{location}: id '{example.question.id}' is also at {locations[example.question.id]}")
        locations[example.question.id] = location
        examples.append(example)
    if unanswerable:
        progress.warn(f"{source}: left out {unanswerable} unanswerable question(s), as MuSiQue's answer scores do")
    if not examples:
        raise DataError(f"{source}: holds no questions")
    if 0 < len(unlabelled := [example for example in examples if example.labels is None]) < len(examples):
        progress.warn(
            f"{locations[unlabelled[0].question.id]}: no answer; {len(unlabelled)} such question(s) will not be scored"
        )
    if dangling := [example.question.id for example in examples if _names_missing_sentence(example)]:
        progress.warn(
            f"{source}: {len(dangling)} question(s), the first {dangling[0]}, name a supporting sentence "
            "that the paragraph lacks; the labels are kept for scoring"
        )
    return examples


def _names_missing_sentence(example: Example) -> bool:
    if example.labels is None or example.cites_paragraphs or not example.labels.numbered:
        return False
    lengths = {passage.title: len(passage.sentences) for passage in example.labels.gold}
    return any(title in lengths and not 0 <= n < lengths[title] for title, n in example.labels.supporting_facts)


def read_aliases(path: Path | None) -> Aliases:
    """Demonyms count too, as they do for the official scorer."""
    if path is None:
        return {}
    aliases: dict[str, list[str]] = {}
    for location, row in read_file(path):
        lists = [row.get("aliases"), row.get("demonyms") or []] if isinstance(row, dict) else [None]
        with errors_at(location):
            if not all(isinstance(names, list) for names in lists):
                raise ValueError("expected an object with 'Q_id' and a list 'aliases'")
            found = [as_text(name, "aliases") for names in lists for name in names or ()]
            aliases.setdefault(as_text(row.get("Q_id"), "Q_id"), []).extend(found)
    if not aliases:
        raise DataError(f"{path}: holds no aliases")
    return aliases
