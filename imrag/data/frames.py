"""Finds the rows in a JSON object that holds many: a wrapper, a data frame, SQuAD's articles or a corpus by title."""

from collections.abc import Collection, Iterator
from typing import Any

from imrag.data.columns import Row, canonical

_WRAPPERS = frozenset(["data", "rows", "records", "items", "questions", "examples", "passages", "documents"])
_CONTENT = frozenset(["question", "text", "contents"])
_MOST_COLUMNS = 50
"""An object with more keys is no row, even if one of them is "Text" or "Question"."""


def rows_in(value: Any, names: Collection[str], *, alone: bool) -> list[Any] | None:
    """Returns None for a value that is a row itself.

    `names` are the columns that the user has named. Only a value that is `alone` in its file can be a data frame.
    """
    if not isinstance(value, dict):
        return None
    rows = (_frame(value, {*_CONTENT, *names}) if alone else None) or _wrapped(value, names)
    if rows is not None:
        return [question for row in rows for question in (_squad(row) if _is_squad(row) else [row])]
    return list(_squad(value)) if _is_squad(value) else None


def _wrapped(value: Row, names: Collection[str]) -> list[Any] | None:
    """Returns the rows inside an object such as {"data": [...]}."""
    lists = [value[key] for key in value.keys() & _WRAPPERS if isinstance(value[key], list)]
    if len(lists) != 1 or any(canonical(key) in {*_CONTENT, *names} for key in value.keys() - _WRAPPERS):
        return None
    return lists[0] or None


def _frame(value: Row, content: set[str]) -> list[Row] | None:
    """Reads what pandas' `to_json` and `to_dict` write, and a corpus that maps each title to its text."""
    if value.keys() - {"index"} == {"columns", "data"} and _all(list, [*value.values()]) and _all(list, value["data"]):
        if all(len(cells) == len(value["columns"]) for cells in value["data"]):
            return [dict(zip(map(str, value["columns"]), cells, strict=True)) for cells in value["data"]]
        return None
    parts, keys = list(value.values()), set(map(canonical, value))
    if _all(dict, parts) and all(not content.isdisjoint(map(canonical, part)) for part in parts):
        return [_labelled(label, part) for label, part in value.items()]
    columns = {key: part for key, part in value.items() if isinstance(part, dict)}
    labels = dict.fromkeys(label for part in columns.values() for label in part)
    is_even = _all(dict, parts) and all(part.keys() == labels.keys() for part in parts)
    if labels and (is_even or (all(map(str.isdecimal, labels)) and not content.isdisjoint(map(canonical, columns)))):
        return [_labelled(label, {key: part.get(label) for key, part in columns.items()}) for label in labels]
    # A lone 'text' is one passage's sentences.
    is_table = not keys.isdisjoint(content - {"text"}) or (keys > {"text"} and not keys.isdisjoint({"id", "title"}))
    if _all(list, parts) and is_table and len(set(map(len, parts))) == 1 and not _all(dict, parts[0]):
        return [dict(zip(value, cells, strict=True)) for cells in zip(*parts, strict=True)]
    is_row = not keys.isdisjoint(content) and len(value) <= _MOST_COLUMNS
    if not is_row and not all(key.isidentifier() and key.islower() for key in value) and all(map(_is_prose, parts)):
        return [{"title": title, "text": text} for title, text in value.items()]
    return None


def _all(kind: type, items: list[Any]) -> bool:
    return bool(items) and all(isinstance(item, kind) for item in items)


def _is_prose(value: Any) -> bool:
    if isinstance(value, list):
        return all(isinstance(sentence, str) for sentence in value)
    return isinstance(value, str) and (not value or " " in value or not value.isascii())


def _labelled(label: str, row: Row) -> Row:
    """A frame's own row numbers are left out, so that its rows are numbered as they are in any other file."""
    return row if label.isdecimal() or "id" in map(canonical, row) else {"id": label} | row


def _paragraphs(article: Row) -> list[Any]:
    return article["paragraphs"] if isinstance(article.get("paragraphs"), list) else [article]


def _is_squad(row: Any) -> bool:
    paragraphs = _paragraphs(row) if isinstance(row, dict) else []
    return _all(dict, paragraphs) and all(isinstance(paragraph.get("qas"), list) for paragraph in paragraphs)


def _squad(article: Row) -> Iterator[Any]:
    for paragraph in _paragraphs(article):
        shared = {"title": article.get("title"), "context": paragraph.get("context") or [{"text": ""}]}
        yield from (shared | question if isinstance(question, dict) else question for question in paragraph["qas"])
