"""Reads questions in BEIR's layout: queries, a corpus, and a file of judgements for each split under qrels/."""

from collections.abc import Iterator
from pathlib import Path

from imrag.data import passage_files
from imrag.data.columns import Row, canonical_row
from imrag.data.layouts import Judged
from imrag.data.records import as_text, errors_at, read_file
from imrag.formats.files import Record


def folder_of(path: Path) -> Path | None:
    """Returns the data set's folder, given that folder, its queries or one of its qrels files."""
    folder = path if path.is_dir() else path.parent.parent if path.parent.name == "qrels" else path.parent
    queries = passage_files.beir_file(folder, "queries")
    return folder if queries and (path.is_dir() or path.parent.name == "qrels" or path == queries) else None


def read(path: Path, folder: Path) -> Iterator[Record]:
    """Yields each query with its relevant passages. A qrels file selects its split, and a folder the test split."""
    queries, corpus = (passage_files.beir_file(folder, stem) or folder for stem in ("queries", "corpus"))
    splits = sorted((folder / "qrels").glob("[!.]*.*"))
    if path.is_dir():
        splits = [split for split in splits if split.name.startswith("test.")] or splits
    elif path != queries:
        splits = [path]
    judged = _read_qrels(splits)
    wanted = {id_ for ids in judged.values() for id_ in ids}
    passages = {
        str(row["id"]): passage_files.to_passage((location, row))[0]
        for location, row in (passage_files.read(corpus) if wanted else ())
        if isinstance(row, dict) and str(row.get("id")) in wanted
    }
    for location, row in _rows(queries):
        ids = judged.get(str(row.get("id")), ())
        if ids or path == queries or not splits:
            yield location, row | {"judged": Judged({id_: passages.get(id_) for id_ in ids})}


def _rows(path: Path) -> Iterator[tuple[str, Row]]:
    for location, row in read_file(path):
        with errors_at(location):
            if not isinstance(row, dict):
                raise ValueError(f"expected an object, found {type(row).__name__}")
            yield location, canonical_row(row)


def _read_qrels(splits: list[Path]) -> dict[str, list[str]]:
    judged: dict[str, list[str]] = {}
    for location, row in (record for split in splits for record in _rows(split)):
        with errors_at(location):
            query, passage = (as_text(row.get(key), key.replace("_", "-")) for key in ("query_id", "corpus_id"))
            if float(as_text(row.get("score", 1), "score")) > 0:
                judged.setdefault(query, []).append(passage)
    return judged
