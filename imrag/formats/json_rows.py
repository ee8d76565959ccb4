"""Parses JSON and JSON Lines a record at a time, so that a file may be larger than the memory."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from typing import Any

from imrag.errors import DataError
from imrag.formats.limits import NESTING, RECORD_CHARACTERS, check_record, too_deep, too_large

_START = re.compile(r'[\s\ufeff]*(\{|\[\s*([\[\]{"\d]|$))')
_SPACE = re.compile(r"[\s\ufeff]*")
_READ_AHEAD = 1 << 16
_HOLDS_ROWS = re.compile(r'\{\s*(?:"version"|"(?:[^"\\]|\\.)*+"\s*:\s*[\[{])')
# SQuAD 2.0's training set is one object of about 42 million characters.
_DATA_SET_CHARACTERS = 4 * RECORD_CHARACTERS


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        raise KeyError(Counter(key for key, _ in pairs).most_common(1)[0][0])
    return found


class _Written(float):
    """A number that prints as its file has it, since the answer 3.10 is not 3.1."""

    text = ""

    def __str__(self) -> str:
        return self.text


def _number(text: str) -> float:
    if repr(value := float(text)) == text:
        return value
    written = _Written(value)
    written.text = text
    return written


DECODER = json.JSONDecoder(object_pairs_hook=_unique_keys, parse_float=_number)


class _Scanner:
    # ijson gives no line numbers, refuses the NaN that Python writes, and silently keeps the last of a repeated key.
    def __init__(self, name: str, chunks: Iterator[str], limit: int) -> None:
        self._name, self._chunks, self.limit = name, chunks, limit
        self._text, self._pos, self._line, self._column = "", 0, 1, 1

    @property
    def location(self) -> str:
        return f"{self._name}, line {self._line}"

    def _fill(self) -> bool:
        """At least doubles the buffer, so that a long record is parsed only a few times."""
        unread, more, size = self._text[self._pos :], [], 0
        while size < max(_READ_AHEAD, len(unread)) and (chunk := next(self._chunks, "")):
            more.append(chunk[:-1] + "\n" if chunk[-1] == "\r" else chunk)
            size += len(chunk)
        self._text, self._pos = "".join([unread, *more]), 0
        return bool(more)

    def _advance(self, to: int) -> None:
        last = self._text.rfind("\n", self._pos, to)
        self._line += self._text.count("\n", self._pos, to)
        self._column = self._column + to - self._pos if last < 0 else to - last
        self._pos = to

    def peek(self) -> str:
        """Returns the next character that is not a space, or "" at the end."""
        while True:
            self._advance(space.end() if (space := _SPACE.match(self._text, self._pos)) else self._pos)
            if self._pos < len(self._text) or not self._fill():
                return self._text[self._pos : self._pos + 1]

    def accept(self, character: str) -> bool:
        if found := self.peek() == character:
            self._advance(self._pos + 1)
        return found

    def allow_a_data_set(self) -> None:
        """Raises the limit if the next value begins as an object that holds many rows does."""
        if self.peek() and _HOLDS_ROWS.match(self._text, self._pos):
            self.limit = _DATA_SET_CHARACTERS

    def syntax_error(self, cause: str) -> DataError:
        return DataError(f"{self.location}, column {self._column}: not JSON: {cause}")

    def value(self) -> tuple[str, Any]:
        self.peek()
        location = self.location
        value, end = self._decode()
        if end - self._pos > self.limit:
            raise too_large(location, self.limit)
        if sum(self._text.count(bracket, self._pos, end) for bracket in "[{") > NESTING:
            check_record(location, value, self.limit)
        self._advance(end)
        return location, value

    def _decode(self) -> tuple[Any, int]:
        while True:
            try:
                return DECODER.raw_decode(self._text, self._pos)
            except json.JSONDecodeError as error:
                offset = error.pos - self._pos
                if error.msg.startswith("Unterminated") or len(self._text) - error.pos < 16:
                    if len(self._text) - self._pos > self.limit:
                        raise too_large(self.location, self.limit) from error
                    if self._fill():
                        continue
                self._advance(self._pos + offset)
                raise self.syntax_error(error.msg.removesuffix(" at").removesuffix(" starting")) from error
            except RecursionError as error:
                raise too_deep(self.location) from error
            except KeyError as error:
                raise DataError(f"{self.location}: the key {error} stands twice in one object") from error
            except ValueError as error:
                raise DataError(f"{self.location}: a number is too long") from error


def sniff_json(chunks: Iterator[str]) -> tuple[bool, Iterator[str]]:
    """Returns whether the text starts as JSON does, and the whole text again."""
    head, size = [], 0
    for chunk in chunks:
        head.append(chunk)
        size += len(chunk)
        if not chunk.isspace() or size > 1 << 20:
            break
    return bool(head and _START.match(head[-1])), chain(head, chunks)


def json_rows(name: str, chunks: Iterator[str]) -> Iterator[tuple[str, Any]]:
    """Yields each top-level value, or each item of one that is a list. A file's only object may exceed a record."""
    scanner = _Scanner(name, chunks, RECORD_CHARACTERS)
    scanner.allow_a_data_set()
    if scanner.peek() == "{":
        location, value = scanner.value()
        if scanner.peek():
            check_record(location, value)
        yield location, value
    scanner.limit = RECORD_CHARACTERS
    while scanner.peek():
        if not scanner.accept("["):
            yield scanner.value()
            continue
        number = 0
        while not scanner.accept("]"):
            number += 1
            location, row = scanner.value()
            yield f"{location}, record {number}", row
            if not scanner.accept(",") and scanner.peek() != "]":
                raise scanner.syntax_error("Expecting ',' or ']'")


def json_document(name: str, chunks: Iterator[str]) -> Any:
    """Returns a file's one value. It may be larger than a record, as a whole data set's predictions are."""
    scanner = _Scanner(name, chunks, 16 * RECORD_CHARACTERS)
    _, value = scanner.value()
    if scanner.peek():
        raise DataError(f"{scanner.location}: expected one JSON value, found more")
    return value
