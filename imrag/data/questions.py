"""Reads questions from files or the Hub: HotpotQA's, those of the data sets that followed it, and a user's own."""

import re
from collections.abc import Iterable
from pathlib import Path

from imrag.data import beir
from imrag.data.answers import aliases_of, answers_of
from imrag.data.columns import Columns, listing, named, slug
from imrag.data.ids import Entry, distinct
from imrag.data.layouts import Aliases, Judged, data_source, is_unanswerable, question_row, to_example
from imrag.data.records import as_text, errors_at, is_missing, read_file
from imrag.errors import DataError
from imrag.formats.files import Record
from imrag.runtime import progress
from imrag.types import Example

_LIKE_GOLD = re.compile(
    r"(gold(en)?|ground_truth|reference|relevant|positive|supporting|expected|source)_"
    r"(doc|passage|paragraph|context|ctx|chunk|id|title).*|(doc(ument)?|passage|context|chunk)_ids?"
    r"|pos|positives?|evidence(_.*)?|provenance|qrels"
)


def read_questions(
    path: Path,
    aliases: Aliases | None = None,
    columns: Columns | None = None,
    *,
    strict: bool = True,
    needs_labels: bool = False,
) -> list[Example]:
    folder = beir.folder_of(path)
    rows = read_file(path, named(columns).values()) if folder is None else beir.read(path, folder)
    return parse(rows, str(path), aliases or {}, columns, strict=strict, needs_labels=needs_labels)


def parse(
    rows: Iterable[Record],
    source: str,
    aliases: Aliases,
    columns: Columns | None = None,
    *,
    strict: bool = True,
    needs_labels: bool = False,
) -> list[Example]:
    """With `strict`, the file must have every column in `columns`. One of several files may lack them."""
    entries: list[Entry] = []
    twins: dict[str, int] = {}
    chosen, names, warnings = named(columns), dict[str, None](), dict[str, None]()
    unanswerable, numbered, judged = 0, False, False
    for number, (location, given) in enumerate(rows):
        with errors_at(location):
            row = question_row(given, chosen)
            names |= dict.fromkeys(given)
            if is_unanswerable(row):
                unanswerable += 1
                twins[str(row.get("id"))] = number
                continue
            # A file without ids gets its rows' numbers. In one with ids, a missing id is a mistake.
            numbered = is_missing(row.get("id")) and (numbered or not entries)
            judged = isinstance(row.get("judged"), Judged)
            answers = answers_of(row, warnings.setdefault, chosen=chosen.get("answer") in set(map(slug, given)))
            answers += aliases_of(row, warnings.setdefault) if answers else []
            example = to_example(row | {"id": len(entries) + 1} if numbered else row, answers, aliases)
        entries.append(Entry(example=example, location=location, row=number, data_source=data_source(row)))
    by_id = distinct(entries, twins)
    examples, locations = [entry.example for entry in by_id.values()], {id_: e.location for id_, e in by_id.items()}
    if unanswerable:
        progress.warn(f"{source}: left out {unanswerable} unanswerable question(s), which have no answer to score")
    if not examples:
        raise DataError(f"{source}: holds no questions")
    for role, name in chosen.items():
        if name not in map(slug, names):
            message = f"has no column '{name}', which data.columns.{role} names; it has {listing(names)}"
            if strict:
                raise DataError(f"{source}: {message}")
            warnings[message] = None
    unread = [name for name in names if _LIKE_GOLD.fullmatch(slug(name))]
    if unread and not any(example.labels and example.labels.keys for example in examples):
        message = "so passages are not scored. Give their texts, in a column that data.columns.gold names"
        warnings[f"no gold passages were read from {listing(unread)}, {message}"] = None
    for message in warnings:
        progress.warn(f"{source}: {message}")
    # Most of BEIR's data sets judge passages and give no answer.
    bare = [e.question.id for e in examples if e.labels is None or not (e.labels.answer or judged)]
    if len(bare) == len(examples) and not judged:
        message = f"{source}: no answers were found in its columns, {listing(names)}; data.columns.answer names one"
        if needs_labels and not any(example.labels for example in examples):
            raise DataError(message)
        progress.warn(message)
    elif 0 < len(bare) < len(examples):
        progress.warn(f"{locations[bare[0]]}: no answer; {len(bare)} such question(s) will not be scored")
    if empty := [e.question.id for e in examples for p in e.paragraphs if not any(map(str.strip, p.sentences))]:
        progress.warn(f"{locations[empty[0]]}: a passage has no text; {source} has {len(empty)} such passage(s)")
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
