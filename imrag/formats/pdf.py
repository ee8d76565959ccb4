"""Extracts a PDF's text layer, page by page."""

import re
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pypdfium2

from imrag.errors import DataError, first_line
from imrag.formats.blocks import Block, Document, paragraphs, sentences

# PDFium puts these in place of a hyphen at the end of a line.
_BROKEN_WORD = re.compile("[\x02\ufffe]\\s*")
_PAGE_NUMBER = re.compile(r"(?:page |- )?(\d{1,4})(?: (?:of|/) \d+| -)?", re.IGNORECASE)
_LIGATURES = str.maketrans({"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl"})


def from_pdf(path: Path) -> Document:
    try:
        with closing(pypdfium2.PdfDocument(path.read_bytes())) as pdf:
            pages = [page.get_textpage().get_text_range() for page in pdf]
    except pypdfium2.PdfiumError as error:
        cause = "needs a password" if "password" in str(error).lower() else f"is damaged: {first_line(error)}"
        raise DataError(f"{path}: the PDF {cause}") from error
    blocks: list[Block] = []
    for number, text in enumerate(pages, 1):
        found = paragraphs(_without_page_number(_BROKEN_WORD.sub("", text).translate(_LIGATURES), number))
        if blocks and found and found[0][0].islower() and blocks[-1].text[-1] not in ".!?":
            # A sentence belongs to the page that it starts on.
            rest, *others = sentences(found[0])
            blocks[-1] = replace(blocks[-1], text=f"{blocks[-1].text} {rest}")
            found[0] = " ".join(others)
        blocks += [Block(text=paragraph, page=number) for paragraph in found if paragraph]
    if not blocks:
        raise DataError(f"{path}: the PDF has no text layer; a scan needs OCR first")
    return Document(blocks=blocks)


def _without_page_number(text: str, page: int) -> str:
    """Drops a number that is alone on the first or the last line, unless it is too large to be the page's."""
    lines = text.strip().splitlines()
    for end in (0, -1):
        if lines and (found := _PAGE_NUMBER.fullmatch(lines[end].strip())) and int(found[1]) <= page:
            del lines[end]
    return "\n".join(lines)
