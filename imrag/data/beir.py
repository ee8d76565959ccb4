"""Reads questions in BEIR's layout: queries, a corpus, and a file of judgements for each split under qrels/."""

import re
from array import array
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from imrag.data import passage_files
from imrag.data.columns import Row, canonical_row
from imrag.data.layouts import Judged
from imrag.data.records import as_text, errors_at, read_file
from imrag.data.text import words
from imrag.errors import DataError
from imrag.formats.files import Record, read_rows
from imrag.types import Passage

_HEADER_SEARCH_LINES = 50
_TREC = re.compile(r'"?([^\s,;"]+)[\s,;"]+(?:[^\s,;"]+[\s,;"]+)?([^\s,;"]+)[\s,;"]+(-?\d+(?:\.\d+)?)"?')
"""A query, optionally an iteration, a passage and a score."""


def folder_of(path: Path) -> Path | None:
    """Returns the data set's folder, given that folder, its queries or one of its qrels files."""
    folder = path if path.is_dir() else path.parent.parent if path.parent.name == "qrels" else path.parent
    queries = passage_files.beir_file(folder, "queries")
    return folder if queries and (path.is_dir() or path.parent.name == "qrels" or path == queries) else None


def read(path: Path, folder: Path) -> Iterator[Record]:
    """Yields each query with its relevant passages. A qrels file selects its split, and a folder the test split."""
    queries, corpus = (passage_files.beir_file(folder, stem) or folder for stem in ("queries", "corpus"))
    splits = sorted((folder / "qrels").glob("[!.]*")) or sorted(folder.glob("qrels*.*"))
    if path.is_dir():
        splits = [split for split in splits if "test" in split.name.split(".")] or splits
    elif path != queries:
        splits = [path]
    judged = _read_qrels(splits)
    everything = path == queries or not splits
    rows = [(location, row) for location, row in _rows(queries) if everything or str(row.get("id")) in judged]
    wanted = {id_ for ids in judged.values() for id_ in ids} | {str(row.get("id")) for _, row in rows}
    passages, shared_titles = _look_up(corpus, wanted)
    for location, row in rows:
        relevant = {id_: passages.get(id_) for id_ in judged.get(str(row.get("id")), ())}
        titles_tell = all(p.title and p.title not in shared_titles for p in relevant.values() if p)
        # Where queries and passages are numbered apart, an id is shared by chance.
        itself = passages.get(str(row.get("id")))
        asked = words(str(row.get("question", row.get("text"))))
        if itself and (itself in relevant.values() or asked not in (words(itself.text), words(str(itself)))):
            itself = None
        yield location, row | {"judged": Judged(passages=relevant, titles_tell=titles_tell, itself=itself)}


def _look_up(corpus: Path, ids: set[str]) -> tuple[dict[str, Passage], set[str]]:
    """Returns the passages with these ids, and which of their titles head other passages too."""
    # Only hashes are kept, as a corpus has millions of titles.
    passages, hashes = {}, array("q")
    for location, row in passage_files.read(corpus):
        passage = passage_files.to_passage((location, row))[0]
        hashes.append(hash(passage.title))
        if isinstance(row, dict) and str(row.get("id")) in ids:
            passages[str(row["id"])] = passage
    distinct, counts = np.unique(np.array(hashes, dtype=np.int64), return_counts=True)
    repeated = set(distinct[counts > 1].tolist())
    return passages, {passage.title for passage in passages.values() if hash(passage.title) in repeated}


def _rows(path: Path) -> Iterator[tuple[str, Row]]:
    for location, row in read_file(path):
        with errors_at(location):
            if not isinstance(row, dict):
                raise ValueError(f"expected an object, found {type(row).__name__}")
            yield location, canonical_row(row)


def _read_qrels(splits: list[Path]) -> dict[str, list[str]]:
    judged: dict[str, list[str]] = {}
    for location, row in (record for split in splits for record in _judgements(split)):
        with errors_at(location):
            query, passage = (as_text(row.get(key), key.replace("_", "-")) for key in ("query_id", "corpus_id"))
            if float(as_text(row.get("score", 1), "score")) > 0:
                judged.setdefault(query, []).append(passage)
    return judged


def _judgements(path: Path) -> Iterator[tuple[str, Row]]:
    """TREC's files have no header."""
    head = [str(line) for _, line in islice(read_rows(path, _lines), _HEADER_SEARCH_LINES)]
    if any(re.search(r"corpus[\W_]*id", line, re.IGNORECASE) and not _TREC.fullmatch(line) for line in head):
        yield from _rows(path)
        return
    for location, line in read_rows(path, _lines):
        if not (match := _TREC.fullmatch(line)):
            raise DataError(
                f"{location}: expected a query's id, 0, a passage's id and a score, as in TREC's qrels, "
                "or a header with query-id, corpus-id and score"
            )
        yield location, dict(zip(("query_id", "corpus_id", "score"), match.groups(), strict=True))


def _lines(name: str, lines: Iterator[str]) -> Iterator[Record]:
    stripped = (line.strip().strip(",;") for line in lines)
    return ((f"{name}, line {number}", line) for number, line in enumerate(stripped, 1) if line)
