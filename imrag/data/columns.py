"""Maps the names that people give to columns and keys onto canonical ones."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, Literal

Row = dict[str, Any]
Columns = Mapping[Literal["id", "question", "answer", "gold"], str | int | None]
"""The user's own names for a question file's columns, from `data.columns`."""

_SYNONYMS = {
    "id": "_id qid question_id",
    "question": "questions query question_text q user_input",
    "gold": "gold_passage gold_passages reference_contexts",
}
_NAME_OF = {other: name for name, others in _SYNONYMS.items() for other in others.split()}
ANSWER = re.compile(
    r"(?:(?:gold|golden|correct|expected|reference|possible|ground_truth)_?)?answers?"
    r"|answer_text|answers_objects|gold_ans|ground_?truths?|expected_output|a"
)
NUMBERED_ANSWER = re.compile(r"(?:(?:gold|correct)_)?answer_?\d+")
GOLD = re.compile(r"gold(?:_?passage)?(?:_?\d+)?")
"""A table gives several gold passages as gold 1, gold 2, and so on."""
_KNOWN = frozenset([*_SYNONYMS, *_NAME_OF, "context", "title", "text", "contents", "query_id", "corpus_id", "score"])


@lru_cache(maxsize=4096)
def slug(name: str) -> str:
    """Lowercases a name and joins its words with single underscores."""
    return re.sub(r"[\W_]+", "_", name.lower().replace("(s)", "s").strip(" \t\xa0\ufeff:*?"))


def is_known(name: str) -> bool:
    return slug(name) in _KNOWN or any(kind.fullmatch(slug(name)) for kind in (ANSWER, NUMBERED_ANSWER, GOLD))


def canonical(name: str) -> str:
    return _NAME_OF.get(slug(name), slug(name))


def named(columns: Columns | None) -> dict[str, str]:
    return {role: slug(str(name)) for role, name in (columns or {}).items() if name is not None}


def listing(names: Iterable[str]) -> str:
    """Lists a file's columns for a message."""
    shown = [repr(name[:40]) for name in names]
    return ", ".join(shown[:20]) + ", ..." * (len(shown) > 20)


def canonical_row(row: Row, chosen: Mapping[str, str] | None = None) -> Row:
    """Adds canonical keys. A synonym, or a key in 'metadata', counts only where the canonical key is missing.

    `chosen` maps a canonical key to the column that the user has named for it, which overrules every other.
    """
    found = {slug(key): value for key, value in row.items()}
    if len(found) < len(row):
        clashes = [key for key in row if is_known(key) and sum(slug(key) == slug(other) for other in row) > 1]
        if clashes:
            raise ValueError(f"'{clashes[0]}' and '{clashes[1]}' name the same thing; keep one")
    if chosen:
        taken = {role: found[name] for role, name in chosen.items() if name in found}
        rivals = {key for key in found if ("gold" if GOLD.fullmatch(key) else canonical(key)) in taken}
        found = {key: value for key, value in found.items() if key not in {*rivals, *chosen.values()}} | taken
    if "_id" in found:
        found["id"] = found["_id"]
    for name in {_NAME_OF[key] for key in found if key in _NAME_OF} - found.keys():
        first, *others = (key for key in found if _NAME_OF.get(key) == name)
        if others:
            raise ValueError(f"both '{first}' and '{others[0]}' could be the {name}; name one in data.columns.{name}")
        found[name] = found[first]
    metadata = found.get("metadata")
    return canonical_row(metadata) | found if isinstance(metadata, dict) else found
