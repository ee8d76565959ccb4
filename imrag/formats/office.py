"""Reads Word, Excel and PowerPoint files, and their OpenDocument and RTF counterparts, with anydoc."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import anydoc

from imrag.errors import DataError, first_line
from imrag.formats.blocks import Block, Document, Tagged, outline, superscript
from imrag.formats.limits import UNPACKED_BYTES
from imrag.formats.tables import labelled, sheet_blocks

# anydoc reports neither superscripts, hidden text nor slide numbers, so `_annotate` marks them with noncharacters.
_RAISE, _LOWER, _SLIDE = "\ufdd0", "\ufdd1", "\ufdd2"
_RAISED = re.compile(f"{_RAISE}([^{_LOWER}]*){_LOWER}")
_TEXT_PART = re.compile(r"word/(document\d*|footnotes|endnotes)\.xml|ppt/slides/[^/]+\.xml|xl/sharedStrings\.xml")
_RUN = re.compile(rb"<((?:[wa]:)?r)(?: [^<>]*)?(?<!/)>(?:(?!<\1[ >]).)*?</\1>", re.DOTALL)
_IS_RAISED = re.compile(rb'vertAlign (?:w:)?val="superscript"|baseline="[1-9]')
_IS_HIDDEN = re.compile(rb'<w:vanish(?: w:val="(?:1|true|on)")? ?/>')
_RUN_TEXT = re.compile(rb"(<(?:[wa]:)?t(?: [^<>]*)?>)([^<]*)")
_SLIDE_END = f"<p:sp><p:txBody><a:p><a:r><a:t>{_SLIDE}</a:t></a:r></a:p></p:txBody></p:sp></p:spTree>".encode()


def from_office(file: Path) -> Document:
    content = file.read_bytes()
    try:
        kind = anydoc.format_from_bytes(content) or anydoc.format_from_path(file)
        document = anydoc.to_document(_annotate(file, content) if content.startswith(b"PK") else content, kind)
    except anydoc.EncryptedError as error:
        raise DataError(f"{file}: the document needs a password") from error
    except (anydoc.ConvertError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise DataError(f"{file}: the document is damaged: {first_line(error)}") from error
    notes = {note.id: str(number) for number, note in enumerate(document.notes, 1)}
    if kind == "pptx":
        slides = enumerate(_slides(document.blocks), 1)
        return Document(
            blocks=[replace(b, page=page) for page, slide in slides for b in outline(_tagged(slide, notes)).blocks]
        )
    found = outline(_tagged(document.blocks, notes))
    footnotes = [Block(text=f"[{notes[note.id]}] {_flat(note.blocks, notes)}") for note in document.notes]
    return replace(found, blocks=found.blocks + footnotes)


def _annotate(file: Path, content: bytes) -> bytes:
    def run(match: re.Match[bytes]) -> bytes:
        if _IS_HIDDEN.search(match[0]):
            return b""
        return _RUN_TEXT.sub(f"\\1{_RAISE}\\2{_LOWER}".encode(), match[0]) if _IS_RAISED.search(match[0]) else match[0]

    packed = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as source, zipfile.ZipFile(packed, "w") as target:
        parts = [part for part in source.infolist() if not re.search("/(media|embeddings)/", part.filename)]
        if sum(part.file_size for part in parts) > UNPACKED_BYTES:
            raise DataError(f"{file}: unpacks to more than the limit of {UNPACKED_BYTES:,} bytes")
        for part in parts:
            data = source.read(part)
            if _TEXT_PART.fullmatch(part.filename):
                data = _RUN.sub(run, data) if _IS_RAISED.search(data) or _IS_HIDDEN.search(data) else data
                data = data.replace(b"</p:spTree>", _SLIDE_END)
            target.writestr(part.filename, data)
    return packed.getvalue()


def _slides(blocks: list[anydoc.Block]) -> list[list[anydoc.Block]]:
    slides: list[list[anydoc.Block]] = [[]]
    for block in blocks:
        if any(inline.text == _SLIDE for inline in block.content or ()):
            slides.append([])
        else:
            # The speaker's notes come as a quotation after their slide's end.
            slides[-2 if block.kind == "block_quote" and len(slides) > 1 else -1].append(block)
    return slides


def _tagged(blocks: Iterable[anydoc.Block], notes: dict[str, str]) -> Iterator[Tagged]:
    for block in blocks:
        if table := block.table:
            yield from _table(table, notes)
        elif items := block.list:
            yield from _tagged((inner for item in items.items for inner in item.blocks), notes)
        elif block.kind == "block_quote":
            yield from _tagged(block.blocks or (), notes)
        elif text := " ".join((block.text or _spelled(_inline(block.content or (), notes))).split()):
            yield f"h{block.level}" if block.kind == "heading" else "", Block(text=text)


def _table(table: anydoc.Table, notes: dict[str, str]) -> Iterator[Tagged]:
    grid = table.grid
    if table.kind == "layout" or all(len(row) < 2 for row in grid):
        yield from _tagged((block for row in grid for slot in row if slot.cell for block in slot.cell.blocks), notes)
        return
    rows: list[list[str]] = []
    for slots in grid:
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
        elif inline.kind == "link":
            text += _inline(inline.content or (), notes)
        elif not (inline.style and inline.style.strike):
            text += " " if inline.kind == "line_break" else inline.text or ""
    return text


def _spelled(text: str) -> str:
    text = text.replace(_LOWER + _RAISE, "")
    return _RAISED.sub(lambda raised: superscript(text[max(0, raised.start() - 20) : raised.start()], raised[1]), text)
