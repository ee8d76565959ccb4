"""Streams the XML of a worksheet, or of a workbook's shared strings, without building its tree."""

import re
from functools import cache
from xml.parsers import expat

from imrag.formats.limits import NESTING, spend
from imrag.formats.marks import RAISE, SINK, in_font, shifted, spelled

Cell = tuple[int, str, bool]
"""A cell's style, its content, and whether that is a number."""
Area = tuple[range, range]
"""Rows and columns count from 0."""

_SHIFTS = {"superscript": RAISE, "subscript": SINK}
_ESCAPE = re.compile("_x([0-9A-Fa-f]{4})_")
_LAST_COLUMN = 16_384
TRUE = ("1", "true")


@cache
def _column(letters: str) -> int:
    if not re.fullmatch("[A-Z]{1,3}", letters):
        raise ValueError(f"{letters[:20]} is not a column")
    return sum((ord(letter) - 64) * 26**place for place, letter in enumerate(reversed(letters))) - 1


def area(reference: str) -> Area:
    corners = re.findall(r"([A-Z]+)\$?(\d+)", reference) or [("A", "0")]
    (left, top), (right, bottom) = corners[0], corners[-1]
    return range(int(top) - 1, int(bottom)), range(_column(left), _column(right) + 1)


class Sheet:
    # openpyxl's streaming mode tells neither merged cells nor hidden rows, and calamine no styles.
    def __init__(self, content: bytes, strings: list[str]) -> None:
        """Reading the shared strings fills `strings`, and reading a worksheet uses them."""
        self.rows: dict[int, dict[int, Cell]] = {}
        self.hidden_rows: set[int] = set()
        self.hidden_columns: set[int] = set()
        self.merged: list[Area] = []
        self.filtered: list[range] = []
        self._strings = strings
        self._row = self._column = -1
        self._depth = 0
        self._cell: dict[str, str] = {}
        self._look: dict[str, str] = {}
        self._filter = ""
        self._data: list[str] = []
        self._text = ""
        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler = self._data.append
        parser.Parse(content, True)

    def _start(self, tag: str, values: dict[str, str]) -> None:
        self._depth += 1
        if self._depth > NESTING:
            raise RecursionError
        tag = tag.rpartition(":")[2]
        if tag in ("v", "t"):
            self._data.clear()
        elif tag == "c":
            self._column = _column(values["r"].rstrip("0123456789")) if "r" in values else self._column + 1
            self._cell, self._text = values, ""
        elif tag == "row":
            self._row, self._column = int(values["r"]) - 1 if "r" in values else self._row + 1, -1
            if _is_hidden(values):
                self.hidden_rows.add(self._row)
        elif tag in ("vertAlign", "rFont", "rPh"):
            self._look[tag] = values.get("val", "")
        elif tag == "col" and _is_hidden(values):
            columns = range(int(values["min"]) - 1, min(int(values["max"]), _LAST_COLUMN))
            spend(len(columns))
            self.hidden_columns.update(columns)
        elif tag == "mergeCell":
            self.merged.append(area(values["ref"]))
        elif tag == "autoFilter":
            self._filter = values.get("ref", "")
        elif tag == "filterColumn":
            # Rows that were added below since the filter was set are filtered too.
            self.filtered[:1] = [range(area(self._filter)[0].start, 1 << 31)]
        elif tag == "sheetPr" and values.get("filterMode") in TRUE:
            self.filtered[:1] = [range(1 << 31)]

    def _end(self, tag: str) -> None:
        self._depth -= 1
        tag = tag.rpartition(":")[2]
        if tag == "v":
            self._text = "".join(self._data)
        elif tag == "c":
            if self._text:
                self.rows.setdefault(self._row, {})[self._column] = self._content()
        elif tag == "t" and "rPh" not in self._look:
            text = "".join(self._data)
            if self._look:
                text = shifted(in_font(text, self._look.get("rFont", "")), _SHIFTS.get(self._look.get("vertAlign", "")))
            self._text += text
        elif tag in ("r", "rPh"):
            self._look = {}
        elif tag == "si":
            self._strings.append(_plain(self._text))
            self._text = ""

    def _content(self) -> Cell:
        kind, style = self._cell.get("t", "n"), int(self._cell.get("s", 0))
        if kind == "n":
            return style, self._text, True
        if kind == "b":
            return style, "TRUE" if self._text in TRUE else "FALSE", False
        return style, self._strings[int(self._text)] if kind == "s" else _plain(self._text), False


def _is_hidden(values: dict[str, str]) -> bool:
    """A click opens a collapsed group, so it is part of the sheet."""
    return values.get("hidden") in TRUE and values.get("outlineLevel", "0") == "0"


def _plain(text: str) -> str:
    spend(len(text) // 2)
    return " ".join(spelled(_ESCAPE.sub(lambda code: max(" ", chr(int(code[1], 16))), text)).split())
