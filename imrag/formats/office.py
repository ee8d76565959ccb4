"""Reads Word, PowerPoint, OpenDocument text and RTF files with anydoc, and hands workbooks on."""

import zipfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from xml.parsers.expat import ExpatError

import anydoc
from lxml.etree import XMLSyntaxError

from imrag.errors import DataError, first_line
from imrag.formats import office_xml, rtf
from imrag.formats.blocks import Block, Document, Tagged, numeral, outline, superscript
from imrag.formats.limits import DOCUMENT_BYTES, DOCUMENT_NODES, spend
from imrag.formats.marks import HIDDEN_SLIDE_END, SLIDE_END, spelled
from imrag.formats.packages import packed, unpacked
from imrag.formats.tables import labelled, sheet_blocks
from imrag.formats.workbook import from_workbook

NEWER = {".doc": ".docx", ".xls": ".xlsx", ".xlsb": ".xlsx", ".ods": ".xlsx", ".ppt": ".pptx", ".odp": ".pptx"}
"""anydoc reads these too, but would give their hidden text, and 104 for 10⁴."""
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ExpatError, XMLSyntaxError, LookupError, ValueError)


def from_office(file: Path) -> Document:
    try:
        return _read(file)
    except anydoc.ResourceLimitError as error:
        raise DataError(f"{file}: the document is past the reader's limit {error.limit}; split it") from error
    except (anydoc.ConvertError, *_DAMAGE) as error:
        raise DataError(f"{file}: the document is damaged: {first_line(error)}") from error


def _read(file: Path) -> Document:
    """The content tells the format, since programs save RTF as .doc and the like."""
    with file.open("rb") as stream:
        head = stream.read(8)
    if head.startswith(b"{\\rtf"):
        return _converted(rtf.mark(file), "rtf")
    if head.startswith(b"\xd0\xcf\x11\xe0") and "EncryptedPackage".encode("utf-16-le") in file.read_bytes():
        raise DataError(f"{file}: the document needs a password")
    if head.startswith(b"\xd0\xcf\x11\xe0") or file.suffix.lower() in NEWER:
        newer = NEWER.get(file.suffix.lower(), "the newer format")
        raise DataError(f"{file}: this format cannot be read truly; save it as {newer}")
    with zipfile.ZipFile(file) as archive:
        if any(member.flag_bits & 1 for member in archive.infolist()):
            raise DataError(f"{file}: the document needs a password")
        is_workbook = any(name.startswith("xl/") for name in archive.namelist())
    if is_workbook:
        return from_workbook(file)
    content = packed(office_xml.mark(unpacked(file, most_bytes=DOCUMENT_BYTES, most_nodes=DOCUMENT_NODES)))
    return _converted(content, anydoc.format_from_bytes(content) or anydoc.format_from_path(file))


def _converted(content: bytes, kind: anydoc.Format | None) -> Document:
    document = anydoc.to_document(content, kind)
    notes = {note.id: str(number) for number, note in enumerate(document.notes, 1)}
    if kind == "pptx":
        slides = _slides(document.blocks)
        return Document(
            blocks=[replace(b, page=page) for page, slide in slides for b in outline(_tagged(slide, notes)).blocks]
        )
    found = outline(_tagged(document.blocks, notes))
    footnotes = [Block(text=f"[{notes[note.id]}] {_flat(note.blocks, notes)}") for note in document.notes]
    return replace(found, blocks=found.blocks + footnotes)


def _slides(blocks: list[anydoc.Block]) -> list[tuple[int, list[anydoc.Block]]]:
    """Returns the slides that are shown. A hidden one keeps its number, as in PowerPoint."""
    slides: list[list[anydoc.Block]] = [[]]
    hidden = set()
    for block in blocks:
        if ends := {inline.text for inline in block.content or ()} & {SLIDE_END, HIDDEN_SLIDE_END}:
            if HIDDEN_SLIDE_END in ends:
                hidden.add(len(slides))
            slides.append([])
        else:
            # The speaker's notes come as a quotation after their slide's end.
            slides[-2 if block.kind == "block_quote" and len(slides) > 1 else -1].append(block)
    return [(page, slide) for page, slide in enumerate(slides, 1) if page not in hidden]


def _tagged(blocks: Iterable[anydoc.Block], notes: dict[str, str]) -> Iterator[Tagged]:
    for block in blocks:
        if table := block.table:
            yield from _table(table, notes)
        elif items := block.list:
            yield from _items(items, notes)
        elif block.kind == "block_quote":
            yield from _tagged(block.blocks or (), notes)
        elif text := " ".join((block.text or spelled(_inline(block.content or (), notes))).split()):
            spend(len(text))
            yield f"h{block.level}" if block.kind == "heading" else "", Block(text=text)


def _table(table: anydoc.Table, notes: dict[str, str]) -> Iterator[Tagged]:
    grid = table.grid
    if table.kind == "layout" or all(len(row) < 2 for row in grid):
        yield from _tagged((block for row in grid for slot in row if slot.cell for block in slot.cell.blocks), notes)
        return
    rows: list[list[str]] = []
    for slots in grid:
        spend(4 * len(slots))
        rows.append([])
        for slot in slots:
            cell = slot.cell
            rows[-1].append(_flat(cell.blocks, notes) if cell else rows[slot.origin_row or 0][slot.origin_col or 0])
    is_form = all(len(row) == 2 for row in grid) and all(_is_bold(row[0]) and not _is_bold(row[1]) for row in grid)
    yield from (("", block) for block in (map(labelled, rows) if is_form else sheet_blocks(rows)))


def _is_bold(slot: anydoc.CellSlot) -> bool:
    inlines = [inline for block in (slot.cell.blocks if slot.cell else ()) for inline in block.content or ()]
    return bool(inlines) and all(inline.style and inline.style.bold for inline in inlines)


def _flat(blocks: list[anydoc.Block], notes: dict[str, str]) -> str:
    return " ".join(block.text for _, block in _tagged(blocks, notes))


def _inline(inlines: Iterable[anydoc.Inline], notes: dict[str, str]) -> str:
    text = ""
    for inline in inlines:
        if inline.kind == "note_ref":
            text += superscript(text, notes.get(inline.note_id or "", ""), is_link=True)
        elif inline.kind == "checkbox":
            text += "[x] " if inline.checked else "[ ] "
        elif inline.kind == "link":
            text += _inline(inline.content or (), notes)
        elif not (inline.style and inline.style.strike):
            text += " " if inline.kind == "line_break" else inline.text or ""
    return text


def _items(items: anydoc.List, notes: dict[str, str]) -> Iterator[Tagged]:
    """People cite a clause by its number, so it stays with the item's first words."""
    for number, item in enumerate(items.items, items.start):
        label = "" if items.marker == "bullet" else item.marker_label or f"{numeral(number, items.marker)}."
        for tag, block in _tagged(item.blocks, notes):
            yield tag, replace(block, text=f"{label} {block.text}".lstrip()) if not block.cells else block
            label = ""
