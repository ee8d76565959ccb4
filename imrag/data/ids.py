"""Gives each question of a file an id of its own, where the file's layout lets ids repeat."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from imrag.errors import DataError
from imrag.types import Example


@dataclass(frozen=True, kw_only=True)
class Twin(Example):
    """MuSiQue-Full has two rows under each id, and its scorer pairs predictions with rows by their order."""

    shared_id: str
    row: int
    unanswerable_row: int | None = None
    """The other row is left out if the labels call it unanswerable."""


@dataclass(frozen=True, kw_only=True)
class Entry:
    example: Example
    location: str
    row: int
    data_source: str | None


def distinct(entries: Sequence[Entry], unanswerable: dict[str, int]) -> dict[str, Entry]:
    """Returns the entries by id. `unanswerable` gives the row of each id that was left out."""
    uses = Counter(entry.example.question.id for entry in entries)
    mixed = len(uses) < len(entries) and len({entry.data_source for entry in entries}) > 1
    found: dict[str, Entry] = {}
    for entry in entries:
        example, id_ = entry.example, entry.example.question.id
        if mixed and entry.data_source:
            # Each data set of a mixture numbers its own questions.
            example = replace(_renamed(example, f"{entry.data_source}:{id_}"), type=example.type or entry.data_source)
        elif example.cites_paragraphs and id_ in unanswerable:
            example = Twin(**vars(example), shared_id=id_, row=entry.row, unanswerable_row=unanswerable[id_])
        elif example.cites_paragraphs and example.labels is None and uses[id_] == 2:
            # A test split does not say which twin is answerable, so both are asked.
            example = Twin(**vars(_renamed(example, id_ + "#2" * (id_ in found))), shared_id=id_, row=entry.row)
        if (id_ := example.question.id) in found:
            raise DataError(f"{entry.location}: id '{id_}' is also at {found[id_].location}")
        found[id_] = replace(entry, example=example)
    return found


def _renamed(example: Example, id_: str) -> Example:
    return replace(example, question=replace(example.question, id=id_))
