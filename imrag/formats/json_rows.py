"""JSON and JSON Lines, a record at a time, so that a file may be larger than the memory."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from imrag.errors import DataError
from imrag.formats.limits import NESTING, RECORD_CHARACTERS, check_record, too_deep, too_large

_SPACE = re.compile(r"[\s\ufeff]*")
_READ_AHEAD = 1 << 16


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        raise KeyError(Counter(key for key, _ in pairs).most_common(1)[0][0])
    return found


_DECODER = json.JSONDecoder(object_pairs_hook=_without_repeats)


class _Scanner:
    def __init__(self, name: str, pieces: Iterator[str], limit: int) -> None:
        self._name, self._pieces, self._limit = name, pieces, limit
        self._text, self._at, self._line, self._column = "", 0, 1, 1

    @property
    def place(self) -> str:
        return f"{self._name}, line {self._line}"

    def _read_on(self) -> bool:
        """At least doubles what is in hand, so that a long record is parsed only a few times."""
        held, more, size = self._text[self._at :], [], 0
        while size < max(_READ_AHEAD, len(held)) and (piece := next(self._pieces, "")):
            more.append(piece[:-1] + "\n" if piece[-1] == "\r" else piece)
            size += len(piece)
        self._text, self._at = "".join([held, *more]), 0
        return bool(more)

    def _move(self, to: int) -> None:
        last = self._text.rfind("\n", self._at, to)
        self._line += self._text.count("\n", self._at, to)
        self._column = self._column + to - self._at if last < 0 else to - last
        self._at = to

    def peek(self) -> str:
        """The next character that is not a space, or none at the end."""
        while True:
            self._move(space.end() if (space := _SPACE.match(self._text, self._at)) else self._at)
            if self._at < len(self._text) or not self._read_on():
                return self._text[self._at : self._at + 1]

    def take(self, character: str) -> bool:
        if found := self.peek() == character:
            self._move(self._at + 1)
        return found

    def fault(self, cause: str) -> DataError:
        return DataError(f"{self.place}, column {self._column}: not JSON: {cause}")

    def value(self) -> tuple[str, Any]:
        self.peek()
        place = self.place
        value, end = self._decode()
        if end - self._at > self._limit:
            raise too_large(place, self._limit)
        if sum(self._text.count(bracket, self._at, end) for bracket in "[{") > NESTING:
            check_record(place, value, self._limit)
        self._move(end)
        return place, value

    def _decode(self) -> tuple[Any, int]:
        while True:
            try:
                return _DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                offset = error.pos - self._at
                if error.msg.startswith("Unterminated") or len(self._text) - error.pos < 16:
                    if len(self._text) - self._at > self._limit:
                        raise too_large(self.place, self._limit) from error
                    if self._read_on():
                        continue
                self._move(self._at + offset)
                raise self.fault(error.msg.removesuffix(" at").removesuffix(" starting")) from error
            except RecursionError as error:
                raise too_deep(self.place) from error
            except KeyError as error:
                raise DataError(f"{self.place}: the key {error} stands twice in one object") from error
            except ValueError as error:
                raise DataError(f"{self.place}: a number is too long") from error


def json_rows(name: str, pieces: Iterator[str]) -> Iterator[tuple[str, Any]]:
    """Each top-level value, or each item of one that is a list."""
    scanner = _Scanner(name, pieces, RECORD_CHARACTERS)
    while scanner.peek():
        if not scanner.take("["):
            yield scanner.value()
            continue
        number = 0
        while not scanner.take("]"):
            number += 1
            place, row = scanner.value()
            yield f"{place}, record {number}", row
            if not scanner.take(",") and scanner.peek() != "]":
                raise scanner.fault("Expecting ',' or ']'")


def json_document(name: str, pieces: Iterator[str]) -> Any:
    """A file's one value, such as the predictions for a whole data set, which may be larger than a record."""
    scanner = _Scanner(name, pieces, 16 * RECORD_CHARACTERS)
    _, value = scanner.value()
    if scanner.peek():
        raise DataError(f"{scanner.place}: expected one JSON value, found more")
    return value
