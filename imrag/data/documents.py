"""Which files of a folder are documents, and the passages of each."""

import html
import re
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from imrag.data import passage_files
from imrag.data.chunking import Chunk, chunks
from imrag.data.records import as_text
from imrag.errors import DataError
from imrag.formats.blocks import Block, Document, paragraphs
from imrag.formats.charsets import pieces
from imrag.formats.markup import from_html, from_markdown
from imrag.formats.pdf import from_pdf
from imrag.types import Origin, Passage

LARGEST_TEXT = 64_000_000
"""In characters."""
_LONGEST_TITLE = 100
_KINDS = {
    **dict.fromkeys([".txt", ".text", ".rst"], "text"),
    **dict.fromkeys([".md", ".markdown", ".mdx"], "markdown"),
    **dict.fromkeys([".html", ".htm", ".xhtml"], "html"),
    ".pdf": "pdf",
}
_HTML = re.compile(rb"(\xef\xbb\xbf)?\s*<(!doctype html|html)", re.IGNORECASE)
_CHARSET = re.compile(rb"""(?:<meta[^>]*charset|<\?xml[^>]*encoding)\s*=\s*["']?([\w-]+)""", re.IGNORECASE)


@dataclass(frozen=True)
class Parsed:
    """A file's content, which does not depend on its name."""

    title: str | None
    chunks: list[Chunk]

    def passages(self, name: str) -> Iterator[Passage]:
        """A section qualifies the title, as in Wikipedia's "Mercury (planet)"."""
        document = re.sub(r"[\s_-]+", " ", Path(name).stem).strip() if self.title is None else self.title
        for section, page, sentences in self.chunks:
            title = f"{document} ({section})" if document and section else document or section
            # Titles are stored as HotpotQA's are, and shown unescaped.
            title = title if html.unescape(title) == title else title.replace("&", "&amp;")
            yield Passage(title=title, sentences=tuple(sentences), origin=Origin(file=name, page=page))


def kind_of(file: Path) -> str | None:
    """By content where that tells, and else by suffix. None for what is no document."""
    head = b""
    if file.is_file():
        with suppress(OSError), file.open("rb") as stream:
            head = stream.read(256)
    if head.startswith(b"%PDF-"):
        return "pdf"
    kind = "html" if _HTML.match(head) else _KINDS.get(file.suffix.lower())
    is_data = kind == "text" and re.match(rb"(\xef\xbb\xbf)?\s*[\[{]|[^\n]*\t", head)
    return None if is_data and passage_files.holds_passages(file) else kind


def parse(file: Path, length: int) -> Parsed:
    kind = kind_of(file)
    if kind is None and passage_files.holds_passages(file):
        rows = (passage_files.to_passage(record)[0] for record in passage_files.read(file))
        found = [chunk for row in rows for chunk in chunks([Block(text=row.text, section=row.heading)], length)]
        return Parsed("", found)
    if kind is None and file.suffix:
        raise DataError(f"{file}: not text, Markdown, HTML, PDF or a file of passages")
    if kind == "pdf":
        document = from_pdf(file)
    elif kind in ("html", "markdown"):
        document = from_html(_html(file)) if kind == "html" else from_markdown(_text(file))
    else:
        document = Document(blocks=[Block(text=text) for text in paragraphs(_text(file))])
    blocks = [Block(text=as_text(b.text, "text"), section=_short(b.section), page=b.page) for b in document.blocks]
    if not blocks:
        raise DataError(f"{file}: holds no text")
    return Parsed(_short(document.title or "") or None, list(chunks(blocks, length)))


def _short(title: str) -> str:
    return textwrap.wrap(title, _LONGEST_TITLE)[0] if len(title) > _LONGEST_TITLE else title


def _text(file: Path) -> str:
    read, size = [], 0
    with file.open("rb") as stream:
        for piece in pieces(str(file), stream):
            read.append(piece)
            if (size := size + len(piece)) > LARGEST_TEXT:
                raise DataError(f"{file}: longer than the limit of {LARGEST_TEXT:,} characters")
    return re.sub(r"\r\n?", "\n", "".join(read))


def _html(file: Path) -> str:
    """Editors leave a page's declared encoding as it was, so it counts only for what is not UTF-8."""
    with file.open("rb") as stream:
        content = stream.read(LARGEST_TEXT)
    declared = _CHARSET.search(content[:2048])
    name = declared[1].decode().lower() if declared and len(content) < LARGEST_TEXT else "utf"
    # Browsers read Latin-1 as Windows-1252.
    for encoding in () if name.startswith("utf") else ("utf-8-sig", "cp1252" if name == "iso-8859-1" else name):
        with suppress(LookupError, UnicodeError):
            return content.decode(encoding)
    return _text(file)
