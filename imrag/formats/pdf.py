"""Extracts a PDF's text layer as runs of words with their places, and reads those as a person would."""

import ctypes
import math
import re
import zlib
from contextlib import closing, suppress
from pathlib import Path

import pypdfium2
import pypdfium2.raw as pdfium

from imrag.errors import DataError, first_line
from imrag.formats.blocks import Document, subscript, superscript
from imrag.formats.limits import PDF_STREAM_BYTES, PDF_STREAM_GROWTH, spend
from imrag.formats.pdf_forms import with_fields
from imrag.formats.pdf_layout import Run, reading_order
from imrag.formats.pdf_margins import without_margins
from imrag.formats.pdf_paragraphs import to_blocks
from imrag.runtime import progress

# PDFium puts one of these two in place of a hyphen at the end of a line.
_WORD = re.compile("[^\\s\x02\ufffe]+[\x02\ufffe]?")
_LINE = re.compile("[^\\s\x02\ufffe][^\r\n\x02\ufffe]*[\x02\ufffe]?")
_CLEAN = str.maketrans(
    {"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl", "\x02": "-", "\ufffe": "-", "\0": None}
)
_DIGIT = re.compile(r"\d")
_PROBE = re.compile(r".+(\d)|.+([^\W\d])")
_STREAM = re.compile(rb"stream\r?\n(?=x)")
_NOT_DRAWING = re.compile(rb"/Subtype ?/Image|/EmbeddedFile")
_CELL_GAP = 0.8
"""A gap wider than this, in font sizes, may part two columns."""


def from_pdf(path: Path) -> Document:
    # pdfminer, pdfplumber and pdftext take twenty times as long as PDFium, and leave margins and tables to the caller.
    try:
        with closing(opened(path)) as pdf:
            pdf.init_forms()
            read = [(one.runs(), one.extent) for one in (_Page(pdf, number) for number in range(len(pdf)))]
        pages, extents = [runs for runs, _ in read], [extent for _, extent in read]
    except pypdfium2.PdfiumError as error:
        cause = "needs a password" if "password" in str(error).lower() else f"is damaged: {first_line(error)}"
        raise DataError(f"{path}: the PDF {cause}") from error
    if not any(pages):
        raise DataError(f"{path}: the PDF has no text layer; a scan needs OCR first")
    if empty := [str(number) for number, runs in enumerate(pages, 1) if not runs]:
        listed = ", ".join(empty[:10]) + ", ..." * (len(empty) > 10)
        progress.warn(f"{path}: no text on {len(empty)} of {len(pages)} pages ({listed}); a scan needs OCR first")
    return Document(blocks=to_blocks(reading_order(without_margins(pages, extents))))


def opened(path: Path) -> pypdfium2.PdfDocument:
    """PDFium has no limits of its own, and holds a page's drawing at many times its unpacked size."""
    content = path.read_bytes()
    for start in (found.end() for found in _STREAM.finditer(content)):
        if not _NOT_DRAWING.search(content, content.rfind(b"obj", 0, start), start):
            packed = content[start : content.find(b"endstream", start)]
            limit = max(PDF_STREAM_BYTES, PDF_STREAM_GROWTH * len(packed))
            with suppress(zlib.error):
                if len(zlib.decompressobj().decompress(packed, limit)) == limit:
                    raise DataError(f"{path}: a stream of the PDF unpacks to more than the limit of {limit:,} bytes")
    return pypdfium2.PdfDocument(content)


class _Page:
    """Asks PDFium for the places of words. Asking for every character would take several times as long."""

    def __init__(self, pdf: pypdfium2.PdfDocument, number: int) -> None:
        self._page = page = pdf[number]
        self._text = page.get_textpage()
        self._handle = self._text.raw
        self._x, self._y = ctypes.c_double(), ctypes.c_double()
        self._box, self._matrix, self._name = pdfium.FS_RECTF(), pdfium.FS_MATRIX(), ctypes.create_string_buffer(128)
        # Coordinates are turned with most of the text, so that it reads from left to right.
        spend(count := self._text.count_chars())
        angles = [pdfium.FPDFText_GetCharAngle(self._handle, index) for index in range(0, count, count // 8 + 1)]
        turns = [round(angle / (math.pi / 2)) % 4 for angle in angles if angle >= 0]
        self._turns = max(range(4), key=turns.count)
        if (upright := -90 * self._turns % 360) != page.get_rotation():
            # PDFium orders the text as the page is shown, and would sort lines as if they were words of one line.
            page.set_rotation(upright)
            self._text = page.get_textpage()
            self._handle = self._text.raw
        left, bottom, right, top = page.get_bbox()
        self.extent = sorted([self._turned(left, bottom)[1], self._turned(right, top)[1]])

    def runs(self) -> list[Run]:
        with closing(self._page):
            text, count = self._text.get_text_range(), self._text.count_chars()
            if len(text) != count:
                # The text leaves out control characters, so its places are not those of the page's characters.
                units = (pdfium.FPDFText_GetUnicode(self._handle, index) for index in range(count))
                text = "".join(
                    chr(min(unit, 0x10FFFF)) if unit > 31 or unit in (2, 9, 10, 13) else "\0" for unit in units
                )
            runs: list[Run] = []
            for line in _LINE.finditer(text):
                if not self._add_line(runs, line):
                    for word in _WORD.finditer(text, *line.span()):
                        self._add(runs, text, *word.span())
            runs = with_fields(runs, self._page, self._turned)
        for run in runs:
            if not (run.text.isascii() and run.text.isprintable()):
                # Two halves of a character become one.
                units16 = run.text.translate(_CLEAN).encode("utf-16", "surrogatepass")
                run.text = units16.decode("utf-16", "replace").strip()
        return [run for run in runs if run.text]

    def _add_line(self, runs: list[Run], line: re.Match[str]) -> bool:
        """Takes a line whole, which is much quicker, if it was drawn in one piece and can hide no gap."""
        text, start = line[0].rstrip(), line.start()
        if " " not in text or "  " in text or pdfium.FPDFText_CountRects(self._handle, start, len(text)) != 1:
            return False
        (left, y), right, above = self._origin(start), self._right(start + len(text) - 1), runs[-1] if runs else None
        if not above or above.y - y < above.size or right < left:
            return False
        # TeX draws no spaces, so its gaps look like them. A justified line under another has none.
        is_justified = abs(above.left - left) < 2 * above.size and abs(above.right - right) < 1
        if not is_justified and pdfium.FPDFText_IsGenerated(self._handle, start + text.index(" ")):
            return False
        size = self._size(start)
        if right - left > 0.62 * size * len(text):
            return False
        runs.append(Run(text, left, right, y, size, self._font(start)))
        return True

    def _add(self, runs: list[Run], text: str, start: int, end: int) -> None:
        word, (left, y) = text[start:end], self._origin(start)
        # A superscript or subscript may begin inside a word with digits, and a mark may lead a line's first word.
        if (text[start - 1] == "\n" or (not word.isalpha() and _DIGIT.search(word))) and (last := _PROBE.match(word)):
            probe = start + last.start(last.lastindex or 0)
            if abs(self._origin(probe)[1] - y) > 1:
                split = next(index for index in range(start + 1, end) if abs(self._origin(index)[1] - y) > 1)
                self._add(runs, text, start, split)
                return self._add(runs, text, split, end)
        right = self._right(end - 1)
        if right < left:
            # The word reads from right to left.
            left, right = self._origin(end - 1)[0], self._right(start)
        if runs:
            run = runs[-1]
            gap, rise = (left - run.right) / run.size, (y - run.y) / run.size
            if not rise and 0.15 < gap < _CELL_GAP:
                run.text, run.right = f"{run.text} {word}", right
                return None
            if abs(rise) < 0.6 and (-1 < gap < _CELL_GAP or -0.2 < (run.left - right) / run.size < 0.5):
                spaced = text[start - 1] == " " or gap > 0.15
                if abs(rise) > 0.1:
                    size = self._size(start)
                    if size < 0.95 * run.size and (rise > 0 or not spaced):
                        # Punctuation after the mark is back on the line.
                        mark = word.rstrip(".,;:)") or word
                        spell = superscript if rise > 0 else subscript
                        spaced = gap > 0.15
                        word = spell(run.text + " " * spaced, mark) + word[len(mark) :]
                    elif run.size < 0.95 * size and rise < 0 and len(run.text) < 4:
                        # The line began with a footnote's mark.
                        run.text, run.size, run.y, spaced = superscript("", run.text).rstrip(), size, y, True
                run.text += f" {word}" if spaced else word
                run.left, run.right = min(left, run.left), max(right, run.right)
                return None
        return runs.append(Run(word, left, right, y, self._size(start), self._font(start)))

    def _font(self, index: int) -> bytes:
        pdfium.FPDFText_GetFontInfo(self._handle, index, self._name, len(self._name), None)
        return self._name.value

    def _origin(self, index: int) -> tuple[float, float]:
        pdfium.FPDFText_GetCharOrigin(self._handle, index, self._x, self._y)
        return self._turned(self._x.value, self._y.value)

    def _turned(self, x: float, y: float) -> tuple[float, float]:
        return ((x, y), (-y, x), (-x, -y), (y, -x))[self._turns] if self._turns else (x, y)

    def _right(self, index: int) -> float:
        pdfium.FPDFText_GetLooseCharBox(self._handle, index, self._box)
        box = self._box
        return float((box.right, -box.bottom, -box.left, box.top)[self._turns] if self._turns else box.right)

    def _size(self, index: int) -> float:
        pdfium.FPDFText_GetMatrix(self._handle, index, self._matrix)
        size = pdfium.FPDFText_GetFontSize(self._handle, index) * math.hypot(self._matrix.c, self._matrix.d)
        return max(1.0, abs(float(size)))
