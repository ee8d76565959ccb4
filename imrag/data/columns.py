"""Maps the names that people give to columns and keys onto canonical ones."""

import re
from functools import lru_cache
from typing import Any

Row = dict[str, Any]

_SYNONYMS = {
    "id": "_id qid question_id",
    "question": "questions query question_text q",
    "answer": "answers answer_text gold_answer gold_answers correct_answer expected_answer ground_truth a",
    "gold": "gold_passage gold_passages",
}
_NAME_OF = {other: name for name, others in _SYNONYMS.items() for other in others.split()}
GOLD = re.compile(r"gold(?:_?passage)?(?:_?\d+)?")
"""A table gives several gold passages as gold 1, gold 2, and so on."""
_KNOWN = frozenset(
    [*_SYNONYMS, *_NAME_OF, "golden_answers", "context", "title", "text", "contents", "query_id", "corpus_id", "score"]
)


@lru_cache(maxsize=4096)
def slug(name: str) -> str:
    """Lowercases a name and joins its words with single underscores."""
    return re.sub(r"[\W_]+", "_", name.strip(" \t\xa0\ufeff:*?").lower())


def is_known(name: str) -> bool:
    return slug(name) in _KNOWN or GOLD.fullmatch(slug(name)) is not None


def canonical(name: str) -> str:
    return _NAME_OF.get(slug(name), slug(name))


def canonical_row(row: Row) -> Row:
    """Adds canonical keys. A synonym, or a key in 'metadata', counts only where the canonical key is missing."""
    found = {slug(key): value for key, value in row.items()}
    if len(found) < len(row):
        clashes = [key for key in row if is_known(key) and sum(slug(key) == slug(other) for other in row) > 1]
        if clashes:
            raise ValueError(f"'{clashes[0]}' and '{clashes[1]}' name the same thing; keep one")
    if "_id" in found:
        found["id"] = found["_id"]
    for name in {_NAME_OF[key] for key in found if key in _NAME_OF} - found.keys():
        first, *others = (key for key in found if _NAME_OF.get(key) == name)
        if others:
            raise ValueError(f"both '{first}' and '{others[0]}' could be the {name}; call one of them '{name}'")
        found[name] = found[first]
    metadata = found.get("metadata")
    return canonical_row(metadata) | found if isinstance(metadata, dict) else found
