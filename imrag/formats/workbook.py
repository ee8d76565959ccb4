"""Reads an Excel workbook's visible sheets, with each cell as it is displayed."""

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import Path
from typing import Any

from imrag.formats.blocks import Block, Document
from imrag.formats.limits import DOCUMENT_NODES, WORKBOOK_BYTES, WORKBOOK_NODES, spend
from imrag.formats.marks import in_font
from imrag.formats.number_formats import displayed
from imrag.formats.packages import Parts, attribute, check_nodes, tree, unpacked
from imrag.formats.sheet_xml import TRUE, Cell, Sheet, area
from imrag.formats.tables import sheet_blocks


@dataclass(frozen=True)
class _Style:
    stands_out: bool = False
    font: str = ""
    formats_numbers: bool = False
    formats_text: bool = False


def from_workbook(file: Path) -> Document:
    parts = unpacked(file, most_bytes=WORKBOOK_BYTES, most_nodes=WORKBOOK_NODES)
    book = _Workbook(file, parts)
    sheets = {name: blocks for name, target in book.sheets() if (blocks := book.blocks(target))}
    is_named = len(book.sheets()) > 1
    return Document(blocks=[replace(b, section=name) if is_named else b for name in sheets for b in sheets[name]])


class _Workbook:
    def __init__(self, file: Path, parts: Parts) -> None:
        self._file, self._parts = file, parts
        self._path = next(iter(self._related("", "officeDocument").values()), "xl/workbook.xml")
        self._root = self._tree(self._path)
        self._strings: list[str] = []
        for path in self._related(self._path, "sharedStrings").values():
            Sheet(parts.get(path, b"<sst/>"), self._strings)
        self._styles_path = next(iter(self._related(self._path, "styles").values()), "")
        self._styles = dict(enumerate(_styles(self._tree(self._styles_path))))

    def _tree(self, path: str) -> Any:
        check_nodes(self._file, [content := self._parts.get(path, b"")], DOCUMENT_NODES)
        return tree(content)

    def _related(self, path: str, kind: str) -> dict[str, str]:
        folder, name = posixpath.split(path)
        return {
            one.get("Id"): posixpath.normpath(posixpath.join(folder, one.get("Target"))).lstrip("/")
            for one in self._tree(posixpath.join(folder, "_rels", f"{name}.rels"))
            if one.get("Type", "").endswith(f"/{kind}")
        }

    def sheets(self) -> list[tuple[str, str]]:
        paths = self._related(self._path, "worksheet")
        shown = (one for one in self._root.iter("{*}sheet") if one.get("state", "visible") == "visible")
        return [(one.get("name", ""), paths[id_]) for one in shown if (id_ := attribute(one, "id")) in paths]

    def blocks(self, path: str) -> list[Block]:
        sheet = Sheet(self._parts.pop(path), self._strings)
        tables = [self._tree(table) for table in self._related(path, "table").values()]
        declared = {area(table.get("ref"))[0].start for table in tables if table.get("headerRowCount") != "0"}
        sheet.filtered += [area(t.get("ref"))[0] for t in tables if t.find("{*}autoFilter/{*}filterColumn") is not None]
        _spread_merged(sheet)
        hidden = {number for number in sheet.hidden_rows if not any(number in rows for rows in sheet.filtered)}
        columns = sorted({column for row in sheet.rows.values() for column in row} - sheet.hidden_columns)
        spend(len(sheet.rows) * len(columns) // 2)
        texts = self._texts({cell for row in sheet.rows.values() for cell in row.values()})
        rows: list[list[str]] = []
        headers: set[int] = set()
        for number in sorted(sheet.rows.keys() - hidden):
            row = sheet.rows[number]
            if number in declared or not (number - 1 in sheet.rows or number - 1 in hidden):
                rows.append([])
            if number in declared or (self._stands_out(row) and not self._stands_out(sheet.rows.get(number + 1, {}))):
                headers.add(len(rows))
            rows.append([texts.get(cell, cell[1]) if (cell := row.get(column)) else "" for column in columns])
        sheet.rows.clear()
        return sheet_blocks(rows, headers)

    def _style(self, cell: Cell) -> _Style:
        return self._styles.get(cell[0]) or _Style()

    def _stands_out(self, row: dict[int, Cell]) -> bool:
        return bool(row) and all(self._style(cell).stands_out for cell in row.values())

    def _texts(self, cells: set[Cell]) -> dict[Cell, str]:
        """Returns the text of each cell that is not shown as it is stored."""
        texts, formatted = {}, []
        for cell in cells:
            (_, content, is_number), style = cell, self._style(cell)
            if style.formats_numbers if is_number else style.formats_text:
                formatted.append(cell)
            elif is_number:
                texts[cell] = content if content.isdigit() else f"{Decimal(f'{float(content):.15g}'):f}"
            elif style.font.lower() in ("symbol", "wingdings"):
                texts[cell] = in_font(content, style.font)
        from_1904 = attribute(self._root.find("{*}workbookPr"), "date1904") in TRUE
        shown = displayed(formatted, self._parts.get(self._styles_path, b""), from_1904=from_1904)
        return texts | dict(zip(formatted, shown, strict=True))


def _styles(root: Any) -> Iterator[_Style]:
    fonts = dict(enumerate(root.iterfind("{*}fonts/{*}font")))
    codes = {one.get("numFmtId"): one.get("formatCode", "") for one in root.iterfind("{*}numFmts/{*}numFmt")}
    for style in root.iterfind("{*}cellXfs/{*}xf"):
        font, number = fonts.get(int(style.get("fontId", 0)), style), style.get("numFmtId", "0")
        is_bold = (bold := font.find("{*}b")) is not None and bold.get("val", "1") in TRUE
        code = codes.get(number, "")
        yield _Style(
            stands_out=is_bold or int(style.get("fillId", 0)) > 1,
            font=attribute(font.find("{*}name"), "val"),
            formats_numbers=number != "0" and code != "General",
            formats_text="@" in code or code.count(";") > 2,
        )


def _spread_merged(sheet: Sheet) -> None:
    """Repeats a merged cell in each row and column that it spans, as far as the sheet is used."""
    last_row = max(sheet.rows, default=0)
    last_column = max(map(max, sheet.rows.values()), default=0)
    for rows, columns in sheet.merged:
        if cell := sheet.rows.get(rows.start, {}).get(columns.start):
            columns = range(columns.start, min(columns.stop, last_column + 1))
            for number in range(rows.start, min(rows.stop, last_row + 1)):
                spend(8 * len(columns))
                if number in sheet.rows:
                    sheet.rows[number] |= dict.fromkeys(columns, cell)
