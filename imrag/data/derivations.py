"""Reads R4C's derivations of HotpotQA's answers (Inoue et al., 2020)."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from imrag.data.records import read_file
from imrag.errors import DataError
from imrag.types import Example

_Derivations = list[list[tuple[str, int | str, tuple[str, str, str]]]]
_FILE = TypeAdapter(dict[str, _Derivations])


def with_derivations(examples: Sequence[Example], path: Path) -> list[Example]:
    """The file maps question ids to derivations, as R4C's does, or has rows with `_id` and `derivations`."""
    known: dict[str, _Derivations] = {}
    for location, row in read_file(path):
        try:
            known |= _FILE.validate_python({row["_id"]: row["derivations"]} if "_id" in row else row)
        except (ValidationError, KeyError, TypeError) as error:
            raise DataError(f"{location}: each step of a derivation must be [title, sentence, triple]") from error

    def derived(example: Example) -> Example:
        steps = [(title, *triple) for each in known.get(example.question.id, ()) for title, _, triple in each]
        return replace(example, labels=example.labels and replace(example.labels, derivations=tuple(steps)))

    return list(map(derived, examples))
