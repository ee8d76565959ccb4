"""The names that people give to columns and keys."""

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
_MEANINGS = {other: name for name, others in _SYNONYMS.items() for other in others.split()}
GOLD = re.compile(r"gold(?:_?passage)?(?:_?\d+)?")
"""A table gives several gold passages as gold 1, gold 2, and so on."""
_READ = frozenset(
    [*_SYNONYMS, *_MEANINGS, "golden_answers", "context", "title", "text", "contents", "query_id", "corpus_id", "score"]
)


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    """Without case, and with one underscore for what stands between words."""
    return re.sub(r"[\W_]+", "_", name.strip(" \t\xa0\ufeff:*?").lower())


def is_read(name: str) -> bool:
    return plain(name) in _READ or GOLD.fullmatch(plain(name)) is not None


def meaning(name: str) -> str:
    return _MEANINGS.get(plain(name), plain(name))


def named(row: Row) -> Row:
    """The row under our names. A synonym counts only where our own name is missing, as does a key in 'metadata'."""
    found = {plain(key): value for key, value in row.items()}
    if len(found) < len(row):
        twins = [key for key in row if is_read(key) and sum(plain(key) == plain(other) for other in row) > 1]
        if twins:
            raise ValueError(f"'{twins[0]}' and '{twins[1]}' name the same thing; keep one")
    if "_id" in found:
        found["id"] = found["_id"]
    for name in {_MEANINGS[key] for key in found if key in _MEANINGS} - found.keys():
        first, *others = (key for key in found if _MEANINGS.get(key) == name)
        if others:
            raise ValueError(f"both '{first}' and '{others[0]}' could be the {name}; call one of them '{name}'")
        found[name] = found[first]
    metadata = found.get("metadata")
    return named(metadata) | found if isinstance(metadata, dict) else found
