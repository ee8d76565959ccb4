"""Tells which files are documents, and splits each into passages."""

import html
import math
import re
import textwrap
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from imrag.data import passage_files
from imrag.data.chunking import Chunk, chunks
from imrag.data.columns import canonical
from imrag.data.records import as_text, read_file
from imrag.errors import DataError
from imrag.formats import pictures
from imrag.formats.blocks import Block, Document, paragraphs
from imrag.formats.limits import DOCUMENT_CHARACTERS, ROW_COST, bounded, spend, too_deep
from imrag.formats.mail import from_mail, from_mailbox
from imrag.formats.markdown import from_markdown
from imrag.formats.markup import from_html
from imrag.formats.office import NEWER, from_office
from imrag.formats.pdf import from_pdf
from imrag.formats.secrets import check_blocks
from imrag.formats.tables import from_csv
from imrag.formats.text import read_html, read_text
from imrag.types import Origin, Passage

_MAX_TITLE = 100
_KINDS = {
    **dict.fromkeys([".txt", ".text", ".rst"], "text"),
    **dict.fromkeys([".md", ".markdown", ".mdx"], "markdown"),
    **dict.fromkeys([".html", ".htm", ".xhtml"], "html"),
    **dict.fromkeys([".csv", ".tsv"], "table"),
    **dict.fromkeys([".docx", ".docm", ".odt", ".rtf", ".xlsx", ".xlsm", ".pptx", ".pptm", ".ppsx", *NEWER], "office"),
    ".eml": "mail",
    ".mbox": "mailbox",
    ".pdf": "pdf",
}
_READERS: dict[str, Callable[[Path], Document]] = {
    "text": lambda file: Document(blocks=[Block(text=text) for text in paragraphs(read_text(file))]),
    "markdown": lambda file: from_markdown(read_text(file)),
    "html": lambda file: from_html(read_html(file)),
    "table": from_csv,
    "office": from_office,
    "mail": from_mail,
    "mailbox": from_mailbox,
    "pdf": from_pdf,
}
_CORPUS_COLUMNS = frozenset(["id", "title", "text", "contents"])
_HTML = re.compile(rb"(\xef\xbb\xbf)?\s*<(!doctype html|html)", re.IGNORECASE)


@dataclass(frozen=True)
class Parsed:
    """This holds what a file's content gives, whatever the file is called."""

    title: str | None
    chunks: list[Chunk]

    def passages(self, name: str) -> Iterator[Passage]:
        """A section qualifies the title, as in Wikipedia's "Mercury (planet)". A row is titled by its subject."""
        document = default_title(name) if self.title is None else self.title
        for section, page, sentences, subject in self.chunks:
            lead, *qualifiers = [*filter(None, [subject, document, section])] or [""]
            title = stored_title(f"{lead} ({', '.join(qualifiers)})" if qualifiers else lead)
            yield Passage(title=title, sentences=tuple(sentences), origin=Origin(file=name, page=page))


def stored_title(title: str) -> str:
    """Titles are stored as HotpotQA's are, and shown unescaped."""
    return title if html.unescape(title) == title else title.replace("&", "&amp;")


def default_title(name: str) -> str:
    return re.sub(r"[\s_-]+", " ", Path(name).stem).strip()


def kind_of(file: Path) -> str | None:
    """Detects a document's type from its content, or else from its suffix. Other files give None."""
    head = b""
    if file.is_file():
        with suppress(OSError), file.open("rb") as stream:
            head = stream.read(256)
    if head.startswith(b"%PDF-"):
        return "pdf"
    kind = "html" if _HTML.match(head) else _KINDS.get(file.suffix.lower())
    if kind == "text" and re.match(rb"(\xef\xbb\xbf)?\s*[\[{]", head):
        return None if passage_files.holds_passages(file) else kind
    may_be_corpus = (kind == "table" and file.is_file()) or (kind == "text" and b"\t" in head.partition(b"\n")[0])
    return None if may_be_corpus and _is_corpus(file) else kind


def _is_corpus(table: Path) -> bool:
    """A corpus keeps only titles and texts, so a table with more to say is a document, unless it is too large."""
    if not passage_files.holds_passages(table):
        return False
    location, row = next(read_file(table))
    columns = set(map(canonical, row))
    if "question" in columns and columns & {"context", "paragraphs"}:
        return True
    # In notes, a later line with a tab may pass for a header.
    is_whole = columns <= _CORPUS_COLUMNS and (_KINDS[table.suffix.lower()] == "table" or location.endswith("line 2"))
    return is_whole or table.stat().st_size > DOCUMENT_CHARACTERS


def parse(file: Path, length: int) -> Parsed:
    try:
        with bounded(file):
            return _parse(file, length)
    except RecursionError as error:
        raise too_deep(str(file)) from error


def _parse(file: Path, length: int) -> Parsed:
    kind = kind_of(file)
    if kind is None and file.suffix.lower() in pictures.SUFFIXES:
        raise DataError(f"{file}: a picture, which is read only with pictures=true")
    if kind is None and passage_files.holds_passages(file):
        return Parsed("", list(_corpus_chunks(file, length)))
    if kind is None and file.suffix:
        raise DataError(f"{file}: not text, Markdown, HTML, PDF, an Office document, e-mail, CSV or a file of passages")
    document = _READERS[kind or "text"](file)
    if not document.blocks:
        raise DataError(f"{file}: holds no text")
    check_blocks(str(file), document.blocks)
    found = [
        Chunk(_truncate(section), page, [as_text(sentence, "text") for sentence in sentences], _truncate(subject))
        for section, page, sentences, subject in chunks(document.blocks, length)
    ]
    return Parsed(_truncate(document.title or "") or None, found)


def _corpus_chunks(file: Path, length: int) -> Iterator[Chunk]:
    for record in passage_files.read(file):
        row = passage_files.to_passage(record)[0]
        blocks = [Block(text=row.text, section=row.heading)]
        spend(ROW_COST + len(row.heading) + len(blocks[0].text), most=math.inf)
        check_blocks(record[0], blocks)
        yield from chunks(blocks, length)


def _truncate(title: str) -> str:
    title = as_text(title[: 2 * _MAX_TITLE], "title")
    return textwrap.wrap(title, _MAX_TITLE)[0] if len(title) > _MAX_TITLE else title
