"""Finds the column of a row that holds the gold answer, and reads the answers in it."""

import re
from collections.abc import Callable
from typing import Any

from imrag.data.cells import unpacked
from imrag.data.columns import ANSWER, NUMBERED_ANSWER, Row
from imrag.data.records import as_text, is_missing

Warn = Callable[[str], None]

_OPTION = re.compile(r"(?:(?:option|choice|answer)_?)?([a-j])|(?:option|choice|answer)_?(\d)")
_OPTION_KEYS = ("correct", "correct_option", "correct_choice", "answer_key", "answerkey")
_ALIASES = re.compile(
    r"(?:(?:answer|gold)_?)?(?:alias(?:es)?|synonyms)(?:_?\d+)?"
    r"|(?:alt|alternat(?:e|ive)|accept(?:ed|able))_?answers?(?:_?\d+)?"
)
_RAGAS_GOLD = ("ground_truth", "ground_truths", "reference")
_RAGAS_ONLY = frozenset(["user_input", "response", "contexts", "retrieved_contexts", "reference_contexts"])


def answers_of(row: Row, warn: Warn, *, chosen: bool = False) -> list[str]:
    """Returns every answer that counts as right. With `chosen`, the user has named the column that is 'answer'."""
    options = _options(row)
    columns = ["answer"] if chosen else _answer_columns(row, options, warn)
    answers = [text for column in columns for text in texts(row, column)]
    if not options:
        return answers
    by_label = {label: as_text(text, "option") for label, text in options.items() if not is_missing(text)}
    if all(answer.lower().strip("(). ") in by_label for answer in answers):
        # An agent sees no options, so it could never give a letter.
        return [by_label[answer.lower().strip("(). ")] for answer in answers]
    if answers[0] not in by_label.values():
        warn(f"'{columns[0]}' is neither an option's label nor its text, and is taken as the answer as it stands")
    return answers


def aliases_of(row: Row, warn: Warn) -> list[str]:
    """Returns the other names for the answer, from the columns that hold them."""
    aliases = []
    for key in filter(_ALIASES.fullmatch, row):
        aliases += (found := texts(row, key))
        if found != [row[key]] or not key.endswith("s"):
            continue
        # A table's cell has no lists.
        if re.search(r"[;|\n]", found[0]):
            aliases += filter(None, map(str.strip, re.split(r"[;|\n]", found[0])))
        elif ", " in found[0]:
            warn(f"a comma may be part of a name, so it does not separate '{key}'; put ; or | between them")
    return aliases


def _options(row: Row) -> dict[str, Any]:
    """Returns a multiple-choice question's options by their labels."""
    for key in ("options", "choices"):
        listed = unpacked(row.get(key), numbers=True)
        listed = listed.get("text") if isinstance(listed, dict) else listed
        if isinstance(listed, list) and all(isinstance(item, str) for item in listed):
            return dict(zip("abcdefghij", listed, strict=False))
    found = {match[1] or match[2]: row[key] for key in row if (match := _OPTION.fullmatch(key))}
    if found.keys() >= {"a", "b"}:
        return found
    # With no column that picks one of them, 'answer 1' and 'answer 2' are both right.
    picked = any(ANSWER.fullmatch(key) or key in _OPTION_KEYS for key in row)
    return found if picked and found.keys() >= {"1", "2"} else {}


def _answer_columns(row: Row, options: dict[str, Any], warn: Warn) -> list[str]:
    found = [key for key in row if ANSWER.fullmatch(key) and not (key == "a" and (options or "answer" in row))]
    if options:
        found = found or [key for key in _OPTION_KEYS if key in row]
    if "reference" in row and (row.keys() & _RAGAS_ONLY) and not any(key in row for key in _RAGAS_GOLD[:2]):
        found.append("reference")
    elif "reference" in row and found == ["answer"]:
        warn("'answer' is taken as the gold answer, and 'reference' is not; data.columns.answer names another column")
    if "answer" in found and (truths := [key for key in found if key in _RAGAS_GOLD]):
        warn(f"'{truths[0]}' is taken as the gold answer and 'answer' as a model's, as in RAGAS")
        found.remove("answer")
    if "golden_answers" in found and texts(row, "golden_answers"):
        return ["golden_answers"]
    if len(found) > 1:
        found = [key for key in found if key != "golden_answers"]
        first, *others = sorted(found, key=lambda key: key != "answer")
        for other in others:
            ours, theirs = set(texts(row, first)), set(texts(row, other))
            if (ours or theirs) and ours.isdisjoint(theirs):
                raise ValueError(f"both '{first}' and '{other}' could be the answer; name one in data.columns.answer")
        found = [first]
    return found + sorted(key for key in row if NUMBERED_ANSWER.fullmatch(key) and not options)


def texts(row: Row, key: str) -> list[str]:
    """Returns the texts in a cell that holds one answer or several."""
    value = unpacked(row.get(key), numbers=key.endswith("s"))
    if isinstance(value, dict) and isinstance(row[key], str) and not ("text" in value or "aliases" in value):
        value = row[key]
    # SQuAD's layout on the Hub keeps them under 'text'.
    if isinstance(value, dict) and "text" in value:
        return texts({key: value["text"]}, key) + texts(value, "aliases")
    return [text for item in (value if isinstance(value, list) else [value]) for text in _spellings(item, key)]


def _spellings(item: Any, key: str) -> list[str]:
    if is_missing(item) or (isinstance(item, str) and item.isspace()):
        return []
    if isinstance(item, bool):
        return ["yes", "true"] if item else ["no", "false"]
    if isinstance(item, float) and item.is_integer():
        # 3.0 may be a version, or a whole number that has been through a data frame.
        return [as_text(item, key), str(item)]
    if isinstance(item, dict) and "text" in item:
        return texts({key: item}, key)
    if isinstance(item, dict) and item.keys() & {"value", "aliases"}:
        # TriviaQA's layout.
        return [text for part in ("value", "aliases") for text in texts(item, part)]
    if isinstance(item, dict) and "spans" in item:
        # IRCoT gives an answer as DROP does: as spans, a number or a date.
        date = item["date"] if isinstance(item.get("date"), dict) else {}
        day = " ".join(part for unit in ("day", "month", "year") for part in texts(date, unit))
        return texts(item, "spans") or texts(item, "number") or _spellings(day, key)
    return [as_text(item, key)]
