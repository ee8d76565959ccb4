"""Extracts the text that a reader would see from HTML and Markdown."""

import re
from html.parser import HTMLParser

from markdown_it import MarkdownIt

from imrag.formats.blocks import Block, Document

_HIDDEN = frozenset(["script", "style", "template", "noscript", "nav", "svg"])
_HEADINGS = frozenset(f"h{level}" for level in range(1, 7))
_INLINE = frozenset(
    "a abbr b bdi big cite code del dfn em font i img ins kbd label mark q s samp small span strong sub sup time tt u "  # noqa: SIM905
    "var wbr".split()
)
_FRONT_MATTER = re.compile(r"---[ \t]*\n(\w[\w -]*:.*?\n)(---|\.\.\.)[ \t]*(\n|\Z)", re.DOTALL)


class _Parser(HTMLParser):
    """Collects each paragraph with the tag that closed it, if any."""

    # lxml and selectolax are faster, but silently drop text after a stray <title> or other common mistakes.
    def __init__(self) -> None:
        super().__init__()
        self.paragraphs: list[tuple[str, str]] = []
        self._text: list[str] = []
        self._hidden: list[str] = []
        self._header: list[str] = []
        self._row: list[tuple[str, list[str]]] | None = None

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in _HIDDEN:
            self._hidden.append(tag)
        elif self._hidden or tag in _INLINE:
            return
        elif tag in ("td", "th") and self._row is not None:
            self._row.append((tag, []))
        elif tag in ("table", "tr"):
            self.end_row()
            self._row, self._header = ([], self._header) if tag == "tr" else (None, [])
        elif tag == "br" or self._row:
            self.handle_data(" ")
        else:
            self._end_paragraph()

    def handle_endtag(self, tag: str) -> None:
        if self._hidden:
            if tag == self._hidden[-1]:
                self._hidden.pop()
        elif tag in ("table", "tr"):
            self.end_row()
        elif tag not in _INLINE and tag != "br" and not self._row:
            self._end_paragraph(tag)

    def handle_data(self, data: str) -> None:
        if not self._hidden:
            (self._row[-1][1] if self._row else self._text).append(data)

    def _end_paragraph(self, tag: str = "") -> None:
        self.paragraphs.append((tag, " ".join("".join(self._text).split())))
        self._text = []

    def end_row(self) -> None:
        """A table's row becomes a paragraph that repeats the header, since a passage may hold it alone."""
        self._end_paragraph()
        row, self._row = self._row or [], None
        cells = [" ".join("".join(parts).split()) for _, parts in row]
        if row and not self._header and all(tag == "th" for tag, _ in row):
            self._header = cells
            return
        names = self._header if len(self._header) == len(cells) else [""] * len(cells)
        labelled = (f"{name}: {cell}" if name else cell for name, cell in zip(names, cells, strict=True) if cell)
        self.paragraphs.append(("", "; ".join(labelled)))


def from_html(html: str) -> Document:
    parser = _Parser()
    parser.feed(html)
    parser.close()
    parser.end_row()
    blocks: list[Block] = []
    headings: dict[str, str] = {}
    title = head_title = empty_section = None
    # A last, empty heading closes every section.
    for tag, text in [*parser.paragraphs, ("h1", "")]:
        if tag == "title":
            head_title = text
        elif tag in _HEADINGS:
            if empty_section and tag <= empty_section:
                # With nothing under it, a heading would otherwise be lost.
                blocks.append(Block(text=headings.pop(empty_section), section=", ".join(headings.values())))
                empty_section = None
            if tag == "h1" and title is None and not blocks:
                title = text.strip("¶# ")
            elif heading := text.strip("¶# "):
                headings = {level: name for level, name in headings.items() if level < tag} | {tag: heading}
                empty_section = tag
        elif text:
            blocks.append(Block(text=text, section=", ".join(headings.values())))
            empty_section = None
    return Document(title=title or head_title, blocks=blocks)


def from_markdown(text: str) -> Document:
    front = _FRONT_MATTER.match(text)
    document = from_html(MarkdownIt().enable("table").render(text[front.end() :] if front else text))
    named = re.search(r"^title:[ \t]*(.+)", front[1], re.MULTILINE) if front else None
    return Document(title=document.title or (named[1].strip("\"' ") if named else None), blocks=document.blocks)
