"""Extracts the text that a reader would see from HTML."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from html.parser import HTMLParser

from imrag.formats.blocks import HEADINGS, Block, Document, Tagged, numeral, outline, subscript, superscript
from imrag.formats.limits import spend
from imrag.formats.marks import in_font
from imrag.formats.tables import column_names, labelled, may_be_header


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


VOID = _names("area base br col embed hr img input link meta param source track wbr")
BLOCKS = HEADINGS | _names(
    "address article aside blockquote body button caption center dd details dialog div dl dt fieldset figcaption "
    "figure footer form head header hr html legend li main menu ol option p pre section select summary table tbody td "
    "textarea tfoot th thead title tr ul"
)
RAW_TEXT = _names("script style title textarea template noscript iframe xmp plaintext noembed noframes")
_INLINE = _names("a b big code del em font i ins nav s small span strike strong sub sup svg tt u")
_UNSEEN = _names("script style template noscript nav svg del s strike rt rp")
# A start tag closes the open elements of these kinds, looking no further up than the second set.
_ENDS = {
    "li": (_names("li"), _names("ul ol menu table")),
    "option": (_names("option"), _names("select")),
    "body": (_names("head"), _names("html")),
    **dict.fromkeys(["dd", "dt"], (_names("dd dt"), _names("dl table"))),
    **dict.fromkeys(["td", "th"], (_names("td th caption"), _names("table"))),
    "tr": (_names("tr td th caption"), _names("table")),
    **dict.fromkeys(["thead", "tbody", "tfoot"], (_names("thead tbody tfoot tr td th caption"), _names("table"))),
}
_ENDS_PARAGRAPH = (_names("p"), BLOCKS - {"p"})
_HIDING = re.compile(
    r"display\s*:\s*none|visibility\s*:\s*(hidden|collapse)|mso-hide\s*:\s*all|line-through"
    r"|(?<![\w-])opacity\s*:\s*0\s*(;|!|$)",
    re.IGNORECASE,
)
_TINY = re.compile(r"font-size\s*:\s*0[a-z%]*\s*(;|!|$)", re.IGNORECASE)
_COLLAPSED = re.compile(r"accordion|answer|collaps|faq|tab-?(pane|content)|until-found", re.IGNORECASE)
_BARE_TAG = re.compile(r"<([a-zA-Z][^\s<>/=]*)(?:, ?\w+)*>")
_SHIFT = re.compile(r"vertical-align\s*:\s*(sup|sub)", re.IGNORECASE)
_FONT = re.compile(r"(?<![\w-])font-family\s*:\s*[\"']?([\w ]+)", re.IGNORECASE)
_MARKERS = {"a": "lower_alpha", "A": "upper_alpha", "i": "lower_roman", "I": "upper_roman"}
_MAX_SPAN = 1000
_MAX_DEPTH = 256


@dataclass
class _Cell:
    is_header: bool
    rows: int
    columns: int
    content: list[Tagged] = field(default_factory=list)
    is_bold: bool = False


@dataclass
class _Element:
    tag: str
    hidden: bool
    content: list[Tagged]
    """Paragraphs inside the element go here: to the page, or to a table's cell."""
    table: list[list[_Cell]] | None = None
    start: int = 0
    """This many pieces of the paragraph came before the element."""
    shift: str = ""
    font: str = ""
    marker: str = "decimal"
    number: int = 1
    """An ordered list gives its next item this."""


class _Parser(HTMLParser):
    # lxml and selectolax are faster, but silently drop text after a stray <title> or other common mistakes.
    def __init__(self, html: str) -> None:
        super().__init__()
        self.page: list[Tagged] = []
        self._open = [_Element("", False, self.page)]
        self._counts: Counter[str] = Counter()
        self._text: list[str] = []
        self._label = ""
        self._link_in_superscript = False
        self._selectors = set(_hidden_selectors(html))
        self._panels = set(re.findall(r"""aria-controls=["']?([^"'\s>]+)""", html))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in BLOCKS:
            self._close_implied(*_ENDS_PARAGRAPH)
            if tag in _ENDS:
                self._close_implied(*_ENDS[tag])
        parent, values = self._open[-1], {name: value or "" for name, value in attrs}
        hidden = parent.hidden or tag in _UNSEEN or (bool(attrs) and self._is_hidden(tag, values))
        if tag in BLOCKS and not hidden:
            self._end_paragraph()
        if tag in VOID or (len(self._open) > _MAX_DEPTH and tag not in _UNSEEN):
            self.handle_data(" " * (tag == "br"))
            return
        element = _Element(tag, hidden, parent.content, parent.table, len(self._text))
        self._style(element, parent, values)
        if tag == "table":
            element.table = [] if values.get("role") != "presentation" else None
        elif (table := parent.table) is not None and not hidden:
            if tag == "tr" or (tag in ("td", "th") and not table):
                table.append([])
            if tag in ("td", "th"):
                is_header = tag == "th" or any(above.tag == "thead" for above in self._open[-2:])
                table[-1].append(_Cell(is_header, _span(values.get("rowspan")), _span(values.get("colspan"))))
                element.content = table[-1][-1].content
            elif tag in ("b", "strong") and table and table[-1] and not "".join(self._text).strip():
                table[-1][-1].is_bold = True
        if tag in ("a", "sup"):
            self._link_in_superscript = bool(self._counts["sup" if tag == "a" else "a"])
        self._open.append(element)
        self._counts[tag] += 1

    def _style(self, element: _Element, parent: _Element, values: dict[str, str]) -> None:
        tag, style = element.tag, values.get("style", "")
        shift, font = _SHIFT.search(style), _FONT.search(style)
        element.shift = tag if tag in ("sup", "sub") else shift[1].lower() if shift and tag == "span" else ""
        element.font = font[1].strip() if font else values.get("face", parent.font)
        if tag == "ol":
            element.marker, element.number = (
                _MARKERS.get(values.get("type", ""), "decimal"),
                _number(values.get("start"), 1),
            )
        elif tag == "li" and parent.tag == "ol" and not element.hidden:
            number = _number(values.get("value"), parent.number)
            self._label, parent.number = f"{numeral(number, parent.marker)}. ", number + 1

    def handle_endtag(self, tag: str) -> None:
        for element in reversed(self._open) if self._counts[tag] or tag in HEADINGS else ():
            if element.tag == tag or (tag in HEADINGS and element.tag in HEADINGS):
                return self._close_to(element)
            if element.tag == "table" or (tag not in BLOCKS and element.tag in ("td", "th")):
                break
        return self.handle_data(" " * (tag in BLOCKS or tag == "br"))

    def handle_data(self, data: str) -> None:
        if not self._open[-1].hidden:
            self._text.append(in_font(data, font) if (font := self._open[-1].font) else data)

    def finish(self) -> None:
        self.close()
        self._close_to(self._open[0])

    def _is_hidden(self, tag: str, values: dict[str, str]) -> bool:
        """What a click shows, such as a tab or an answer in a FAQ, is part of the page."""
        style, name, classes = values.get("style", ""), values.get("id"), values.get("class", "")
        selectors = [f"#{name}", *(f".{one}" for one in classes.split())] if self._selectors else []
        by_rule = any(one in self._selectors or tag + one in self._selectors for one in selectors)
        # A container sets the font's size to nothing only to close the gaps between its children.
        tiny = tag not in BLOCKS and _TINY.search(style)
        if tag in ("html", "body") or not ("hidden" in values or by_rule or tiny or _HIDING.search(style)):
            return False
        clues = f"{classes} {name} {values.get('role')} {values.get('hidden')}"
        return not (name in self._panels or _COLLAPSED.search(clues))

    def _close_implied(self, tags: frozenset[str], scope: frozenset[str]) -> None:
        outermost = None
        for element in reversed(self._open) if any(self._counts[tag] for tag in tags) else ():
            if element.tag in tags:
                outermost = element
            elif element.tag in scope:
                break
        if outermost:
            self._close_to(outermost)

    def _close_to(self, last: _Element) -> None:
        element = None
        while element is not last:
            element = self._open[-1]
            if element.shift and element.start < len(self._text):
                inner = "".join(self._text[element.start :])
                before = "".join(self._text[max(0, element.start - 3) : element.start])
                self._text[element.start :] = [
                    superscript(before, inner, is_link=self._link_in_superscript)
                    if element.shift == "sup"
                    else subscript(before, inner)
                ]
            elif (element.tag in BLOCKS or not element.tag) and not element.hidden:
                self._end_paragraph()
                if element.tag == "table" and element.table:
                    element.content += _table(element.table)
            if element.tag == "li":
                self._label = ""
            self._counts[self._open.pop().tag] -= 1

    def _end_paragraph(self) -> None:
        if text := " ".join("".join(self._text).split()):
            tag = next((element.tag for element in reversed(self._open) if element.tag in BLOCKS), "")
            self._open[-1].content.append((tag, Block(text=self._label + text)))
            self._label = ""
        self._text = []


def _number(value: str | None, default: int) -> int:
    return int(digits[1]) if value and (digits := re.match(r"\s*([0-9]{1,9})", value)) else default


def _span(value: str | None) -> int:
    return min(max(_number(value, 1), 1), _MAX_SPAN)


def _hidden_selectors(html: str) -> Iterator[str]:
    """Yields the selectors that the page's own style sheets hide, apart from rules for print or for some screens."""
    for sheet in re.findall(r"<style(?![^<>]*print)[^<>]*>([^<]*)", html.replace("<!--", ""), re.IGNORECASE):
        depth, before = 0, ""
        for text, brace in re.findall(r"([^{}]*)([{}]|$)", re.sub(r"/\*[^*]*\*/", "", sheet)):
            if brace == "}" and depth == 1 and _HIDING.search(text) and "opacity" not in text:
                yield from (selector.strip() for selector in before.split(","))
            depth, before = depth + (1 if brace == "{" else -1), text


def _table(table: list[list[_Cell]]) -> list[Tagged]:
    cells = [cell for row in table for cell in row]
    is_layout = any(tag in HEADINGS or block.cells for cell in cells for tag, block in cell.content)
    if not any(cell.is_header for cell in cells) and (is_layout or all(len(row) < 2 for row in table)):
        return [tagged for cell in cells for tagged in cell.content]
    blocks: list[Block] = []
    header: list[list[str]] = []
    names: list[str] = []
    used = False
    for row, texts in zip(table, _grid(table), strict=True):
        if not (filled := [cell for cell in row if cell.content]):
            continue
        is_bold = not header and not used and all(cell.is_bold for cell in filled) and may_be_header(texts)
        if len(row) == 1 and row[0].columns == len(texts) > 1:
            # A cell across the table is a title, or a heading between rows.
            blocks.append(Block(text=texts[0]))
        elif is_bold or (all(cell.is_header for cell in filled) and (not used or may_be_header(texts))):
            header, used = [texts] if used else [*header, texts], False
        else:
            names = names if used else column_names(header)
            blocks.append(labelled(texts, names))
            used = True
    return [("", block) for block in (blocks if used else blocks + [labelled(texts) for texts in header])]


def _grid(table: list[list[_Cell]]) -> list[list[str]]:
    """Repeats a cell's text in each row and column that it spans."""
    grid: list[dict[int, str]] = [{} for _ in table]
    for number, row in enumerate(table):
        column = 0
        for cell in row:
            while column in grid[number]:
                column += 1
            text = " ".join(block.text for _, block in cell.content)
            columns = range(column, max(column + 1, min(column + cell.columns, _MAX_SPAN)))
            for covered in grid[number : number + cell.rows]:
                spend(len(columns) * 4)
                covered.update(dict.fromkeys(columns, text))
    return [[row.get(column, "") for column in range(max(row, default=-1) + 1)] for row in grid]


def from_html(html: str) -> Document:
    closed = {name.lower() for name in re.findall(r"</([^\s<>]+)", html)}

    def keep_words(tag: re.Match[str]) -> str:
        """A tag that is never closed is a word, as in List<Invoice>, unless HTML lets it stay open."""
        name = tag[1].lower()
        is_word = name not in closed and (name in RAW_TEXT or not (name in BLOCKS or name in VOID or name in _INLINE))
        return f"&lt;{tag[0][1:]}" if is_word and name not in ("colgroup", "optgroup", "rt", "rp") else tag[0]

    parser = _Parser(html)
    parser.feed(_BARE_TAG.sub(keep_words, html))
    parser.finish()
    return outline(parser.page)
