"""HTML and Markdown, as the text that a reader of the page would see."""

import re
from html.parser import HTMLParser

from markdown_it import MarkdownIt

from imrag.formats.blocks import Block, Document

_UNSEEN = frozenset(["script", "style", "template", "noscript", "nav", "svg"])
_HEADINGS = frozenset(f"h{level}" for level in range(1, 7))
_INLINE = frozenset(
    "a abbr b bdi big cite code del dfn em font i img ins kbd label mark q s samp small span strong sub sup time tt u "  # noqa: SIM905
    "var wbr".split()
)
_FRONT_MATTER = re.compile(r"---[ \t]*\n(\w[\w -]*:.*?\n)(---|\.\.\.)[ \t]*(\n|\Z)", re.DOTALL)


class _Page(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.blocks: list[Block] = []
        self.tab_title: str | None = None
        self.title: str | None = None
        self._text: list[str] = []
        self._unseen: list[str] = []
        self._sections: dict[str, str] = {}
        self._bare: str | None = None
        """The last heading, while no text has followed it."""
        self._header: list[str] = []
        self._row: list[tuple[str, list[str]]] | None = None

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in _UNSEEN:
            self._unseen.append(tag)
        elif self._unseen or tag in _INLINE:
            return
        elif tag in ("td", "th") and self._row is not None:
            self._row.append((tag, []))
        elif tag in ("table", "tr"):
            self.flush()
            self._row, self._header = ([], self._header) if tag == "tr" else (None, [])
        elif tag == "br" or self._row:
            self.handle_data(" ")
        else:
            self._end_paragraph()

    def handle_endtag(self, tag: str) -> None:
        if self._unseen:
            if tag == self._unseen[-1]:
                self._unseen.pop()
        elif tag in ("table", "tr"):
            self.flush()
        elif tag in _INLINE or tag == "br" or self._row:
            return
        elif tag == "title":
            self.tab_title = self._taken()
        elif tag in _HEADINGS:
            self._head(tag, self._taken().strip("¶# "))
        else:
            self._end_paragraph()

    def handle_data(self, data: str) -> None:
        if not self._unseen:
            (self._row[-1][1] if self._row else self._text).append(data)

    def _taken(self) -> str:
        text, self._text = " ".join("".join(self._text).split()), []
        return text

    def _head(self, tag: str, text: str) -> None:
        if self._bare is not None and tag <= self._bare:
            self.keep_bare_heading()
        if tag == "h1" and self.title is None and not self.blocks:
            self.title = text
        elif text:
            self._sections = {level: name for level, name in self._sections.items() if level < tag} | {tag: text}
            self._bare = tag

    def keep_bare_heading(self) -> None:
        """With nothing under it, a heading would otherwise be lost."""
        if self._bare is not None:
            self._add(self._sections.pop(self._bare))

    def _add(self, text: str) -> None:
        if text:
            self.blocks.append(Block(text=text, section=", ".join(self._sections.values())))
            self._bare = None

    def _end_paragraph(self) -> None:
        self._add(self._taken())

    def flush(self) -> None:
        """A table's row becomes a paragraph that repeats the header, since a passage may hold it alone."""
        self._end_paragraph()
        row, self._row = self._row or [], None
        cells = [" ".join("".join(parts).split()) for _, parts in row]
        if row and not self._header and all(tag == "th" for tag, _ in row):
            self._header = cells
            return
        names = self._header if len(self._header) == len(cells) else [""] * len(cells)
        self._add(
            "; ".join(f"{name}: {cell}" if name else cell for name, cell in zip(names, cells, strict=True) if cell)
        )


def from_html(text: str) -> Document:
    page = _Page()
    page.feed(text)
    page.close()
    page.flush()
    page.keep_bare_heading()
    return Document(title=page.title or page.tab_title, blocks=page.blocks)


def from_markdown(text: str) -> Document:
    front = _FRONT_MATTER.match(text)
    document = from_html(MarkdownIt().enable("table").render(text[front.end() :] if front else text))
    named = re.search(r"^title:[ \t]*(.+)", front[1], re.MULTILINE) if front else None
    return Document(title=document.title or (named[1].strip("\"' ") if named else None), blocks=document.blocks)
