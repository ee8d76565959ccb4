"""Shows a workbook's values in their number formats, such as 25% for 0.25."""

from collections.abc import Sequence
from xml.sax.saxutils import escape

import anydoc

from imrag.formats.limits import spend
from imrag.formats.packages import packed
from imrag.formats.sheet_xml import Cell

_MAIN = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
_RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
_BATCH, _WIDTH = 40_000, 100


def displayed(values: Sequence[Cell], styles: bytes, *, from_1904: bool) -> list[str]:
    """anydoc knows the formats, but needs gigabytes for a large sheet, so it gets small ones of these values alone."""
    book = (
        f'<workbook {_MAIN} xmlns:r="{_RELATIONS}"><workbookPr date1904="{from_1904:d}"/>'
        '<sheets><sheet name="a" sheetId="1" r:id="worksheet"/></sheets></workbook>'
    )
    parts = {
        "_rels/.rels": _relations(officeDocument="xl/workbook.xml"),
        "xl/_rels/workbook.xml.rels": _relations(worksheet="sheet.xml", styles="styles.xml"),
        "xl/workbook.xml": book.encode(),
        "xl/styles.xml": styles,
    }
    texts: list[str] = []
    for start in range(0, len(values), _BATCH):
        batch = values[start : start + _BATCH]
        rows = [batch[place : place + _WIDTH] for place in range(0, len(batch), _WIDTH)]
        # A first cell that is never empty keeps the grid in place.
        cells = "".join(f"<row><c><v>0</v></c>{''.join(map(_cell, row))}</row>" for row in rows)
        parts["xl/sheet.xml"] = f"<worksheet {_MAIN}><sheetData>{cells}</sheetData></worksheet>".encode()
        (table,) = (block.table for block in anydoc.to_document(packed(parts), "xlsx").blocks if block.table)
        for row, slots in zip(rows, table.grid, strict=True):
            shown = [_text(slot) for slot in slots[1:]]
            spend(sum(map(len, shown)))
            texts += (shown + [""] * _WIDTH)[: len(row)]
    return texts


def _relations(**targets: str) -> bytes:
    found = (f'<Relationship Id="{k}" Type="{_RELATIONS}/{k}" Target="{target}"/>' for k, target in targets.items())
    space = "http://schemas.openxmlformats.org/package/2006/relationships"
    return f'<Relationships xmlns="{space}">{"".join(found)}</Relationships>'.encode()


def _cell(value: Cell) -> str:
    style, content, is_number = value
    return f'<c s="{style}" t="{"n" if is_number else "str"}"><v>{escape(content)}</v></c>'


def _text(slot: anydoc.CellSlot) -> str:
    inlines = (inline for block in (slot.cell.blocks if slot.cell else ()) for inline in block.content or ())
    return " ".join("".join(inline.text or " " for inline in inlines).split())
