"""Questions in BEIR's layout: queries, a corpus, and a file of judgements for each split under qrels/."""

from collections.abc import Iterator
from pathlib import Path

from imrag.data import passage_files
from imrag.data.columns import Row, named
from imrag.data.layouts import Judged
from imrag.data.records import Located, as_text, read_file
from imrag.errors import DataError


def folder_of(path: Path) -> Path | None:
    """The data set that a folder is, or that its queries or judgements belong to."""
    folder = path if path.is_dir() else path.parent.parent if path.parent.name == "qrels" else path.parent
    queries = passage_files.beir_file(folder, "queries")
    return folder if queries and (path.is_dir() or path.parent.name == "qrels" or path == queries) else None


def read(path: Path, folder: Path) -> Iterator[Located]:
    """Each query, with its judged passages under 'judged'. Judgements choose their split; a folder, its test split."""
    queries, corpus = (passage_files.beir_file(folder, stem) or folder for stem in ("queries", "corpus"))
    splits = sorted((folder / "qrels").glob("[!.]*.*"))
    if path.is_dir():
        splits = [split for split in splits if split.name.startswith("test.")] or splits
    elif path != queries:
        splits = [path]
    judged = _judgements(splits)
    wanted = {id_ for ids in judged.values() for id_ in ids}
    passages = {
        str(row["id"]): passage_files.to_passage((place, row))[0]
        for place, row in (passage_files.read(corpus) if wanted else ())
        if isinstance(row, dict) and str(row.get("id")) in wanted
    }
    for place, row in _rows(queries):
        ids = judged.get(str(row.get("id")), ())
        if ids or path == queries or not splits:
            yield place, row | {"judged": Judged({id_: passages.get(id_) for id_ in ids})}


def _rows(path: Path) -> Iterator[tuple[str, Row]]:
    for place, row in read_file(path):
        try:
            if not isinstance(row, dict):
                raise ValueError(f"expected an object, found {type(row).__name__}")
            yield place, named(row)
        except ValueError as error:
            raise DataError(f"{place}: {error}") from error


def _judgements(splits: list[Path]) -> dict[str, list[str]]:
    judged: dict[str, list[str]] = {}
    for place, row in (located for split in splits for located in _rows(split)):
        try:
            query, passage = (as_text(row.get(key), key.replace("_", "-")) for key in ("query_id", "corpus_id"))
            if float(as_text(row.get("score", 1), "score")) > 0:
                judged.setdefault(query, []).append(passage)
        except ValueError as error:
            raise DataError(f"{place}: {error}") from error
    return judged
