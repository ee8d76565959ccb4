"""Streams the records of a corpus from a file or a folder of files."""

from array import array
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from imrag.data.columns import Row, canonical_row
from imrag.data.layouts import paragraphs_of, question_row
from imrag.data.records import as_text, errors_at, is_missing, read_file
from imrag.errors import DataError
from imrag.formats.files import Record as Record
from imrag.formats.files import is_hidden
from imrag.formats.text import UTF8, given_encoding
from imrag.runtime import progress
from imrag.runtime.files import checksum, digest
from imrag.types import Passage


def beir_file(folder: Path, stem: str) -> Path | None:
    """Finds the corpus or the queries of a folder in BEIR's layout, which has both."""
    found = {name: sorted(folder.glob(f"{name}.*")) for name in ("corpus", "queries")}
    return found[stem][0] if all(found.values()) else None


def _files(path: Path) -> list[Path]:
    if not path.exists():
        raise DataError(f"{path}: No such file or directory")
    if not path.is_dir():
        return [path]
    if corpus := beir_file(path, "corpus"):
        # Its queries would pass for passages.
        return [corpus]
    files = (file for file in path.rglob("*") if file.is_file() and not is_hidden(file.relative_to(path)))
    return sorted(file for file in files if not is_readme_or_license(file))


def is_readme_or_license(file: Path) -> bool:
    return file.stem.upper() in ("README", "LICENSE", "LICENCE")


def fingerprint(path: Path) -> str:
    """Hashes the bytes and their encoding alone, so that a moved or renamed corpus finds its index."""
    encoding = [] if given_encoding() == UTF8 else [given_encoding()]
    return digest([*map(checksum, _files(path)), *encoding])


def holds_passages(file: Path) -> bool:
    """Tells whether the file begins as a corpus does."""
    with suppress(DataError):
        return any(to_passage(record) for record in read(file))
    return False


def read(path: Path) -> Iterator[Record]:
    """A file of questions gives its distinct paragraphs. A passage with no text is kept only if it has a title."""
    empty, first = 0, ""
    for location, row in _passage_rows(path):
        if not _has_text(row):
            empty, first = empty + 1, first or location
            if isinstance(row, dict) and all(is_missing(row.get(key)) for key in ("title", "contents")):
                continue
        yield location, row
    if empty:
        progress.warn(f"{path}: {empty:,} passage(s) have no text, the first at {first}")


def _passage_rows(path: Path) -> Iterator[Record]:
    seen: set[str] = set()
    for file in _files(path):
        for location, row in _rows_with_unique_ids(file):
            if not _is_question(row):
                yield location, row
                continue
            with errors_at(location):
                paragraphs = paragraphs_of(question_row(row))
            for passage in paragraphs:
                if passage.id not in seen:
                    seen.add(passage.id)
                    yield location, passage


def _has_text(row: Row | Passage) -> bool:
    """A row that is no passage at all passes, and is refused by name later."""
    if isinstance(row, Passage):
        return any(map(str.strip, row.sentences))
    text = row.get("text")
    if text is None and isinstance(contents := row.get("contents"), str):
        text = contents.split("\n", 1)[-1] if row.get("title") is None else contents
    elif text is None:
        return row.get("contents") is not None or not row.keys() & {"text", "contents"}
    return not is_missing(text) and any(str(part).strip() for part in (text if isinstance(text, list) else [text]))


def _is_question(row: Row) -> bool:
    if "question" not in row:
        return False
    return bool(row.keys() & {"context", "paragraphs", "golden_answers"}) or (
        "text" not in row and bool(row.keys() & {"contexts", "retrieved_contexts", "reference_contexts"})
    )


def _rows(file: Path) -> Iterator[Record]:
    for location, row in read_file(file):
        try:  # `errors_at` is too slow for every row of a corpus.
            found = canonical_row(row) if isinstance(row, dict) else {}
        except ValueError as error:
            raise DataError(f"{location}: {error}") from error
        yield location, found if "text" in found or "contents" in found else _with_text(found)


def _with_text(row: Row) -> Row:
    """Without a title, a 'body' or 'content' may be any program's data."""
    keys = ("paragraph_text", "page_content", *(("sentences", "body", "content") if "title" in row else ()))
    return next(({"text": row[key]} | row for key in keys if key in row and _is_text(row[key])), row)


def _is_text(value: Any) -> bool:
    return all(isinstance(part, str | None) for part in (value if isinstance(value, list) else [value]))


def _id_of(row: Row) -> str | None:
    """Several passages may carry the id of the question that they belong to."""
    id_ = row.get("id")
    return None if is_missing(id_) or id_ in (row.get("question_id"), row.get("qid")) or _is_question(row) else str(id_)


def _rows_with_unique_ids(file: Path) -> Iterator[Record]:
    """Only hashes are kept, as a corpus has millions of ids. They are compared each time that their number doubles."""
    hashes = array("q")
    for location, row in _rows(file):
        if (id_ := _id_of(row)) is not None:
            hashes.append(hash(id_))
            if len(hashes).bit_count() == 1:
                _check_duplicates(file, hashes)
        yield location, row
    _check_duplicates(file, hashes)


def _check_duplicates(file: Path, hashes: "array[int]") -> None:
    ordered = np.sort(np.array(hashes, dtype=np.int64))
    collisions = set(ordered[1:][ordered[1:] == ordered[:-1]].tolist())
    locations: dict[str, str] = {}
    for location, row in _rows(file) if collisions else ():
        if (id_ := _id_of(row)) is not None and hash(id_) in collisions:
            if id_ in locations:
                raise DataError(f"{location}: id '{id_}' is also at {locations[id_]}")
            locations[id_] = location


def to_passage(record: Record) -> tuple[Passage, bool]:
    """Returns the passage, and whether its source gave the sentence boundaries."""
    location, row = record
    if isinstance(row, Passage):
        return row, True
    try:  # `errors_at` is too slow for every row of a corpus.
        return passage_of(row)
    except ValueError as error:
        raise DataError(f"{location}: {error}") from error


def passage_of(row: Any) -> tuple[Passage, bool]:
    if not isinstance(row, dict) or not row.keys() & {"text", "contents"}:
        raise ValueError("expected an object with 'title' and 'text', or with 'contents'")
    title = None if is_missing(row.get("title")) else as_text(row["title"], "title")
    # Some of Wikipedia's abstracts are a title alone.
    text = "" if title and is_missing(row.get("text")) else row.get("text")
    if row.get("text") is None and row.get("contents") is not None:
        text = as_text(row["contents"], "contents")
        first, newline, rest = text.partition("\n")
        if newline and title in (None, first, first[1:-1]):
            title, text = first[1:-1] if len(first) > 1 and first[0] == first[-1] == '"' else first, rest
    sentences = tuple(as_text(sentence, "text") for sentence in (text if isinstance(text, list) else [text]))
    return Passage(title=title or "", sentences=sentences), isinstance(text, list)
