"""Every document is read into paragraphs, each with its section and page."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

import sentencex

BULLET = re.compile(r"\s*([-*•▪◦–●○■\uf0b7\uf0a7]|\d{1,2}[.)])\s")
HEADINGS = frozenset(f"h{level}" for level in range(1, 7))
_OPEN_END = re.compile(r"(,|\b(an?|and|as|at|by|for|from|in|into|is|of|on|or|than|that|the|to|was|were|with))\s*$")
_POWER_BASE = re.compile(r"(?<![\w.,])(10|\d|[^\W\d_])$|(?<![^\W\d_])([kcmdµn]?m|ft|yd|mi)$|\dx10$|\w[+/-]\w+\)$")
_ATTACHED = re.compile(r"st|nd|rd|th|er|re|ème|[®™©°ºª]|\d?[+−-]")
_NUMBERING = re.compile(r"(Fig\. |[A-Z][a-z]+ (?=\d|[IVX]+\.)|§ ?)?((\d{1,3}|[a-zA-Z]|[ivxl]+|[IVXL]+)\.)+")
_NUMBERED = re.compile(r"([A-Z][a-z]+ )?(\d{1,2}|[IVX]+)[.):]? ")
_ROMAN = {"m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40}
_ROMAN |= {"x": 10, "ix": 9, "v": 5, "iv": 4, "i": 1}
_SHORT_LINE = 0.6
_MIN_WIDTH = 50
_WINDOW = 8000
_LONGEST_HEADING = 200


@dataclass(frozen=True, kw_only=True)
class Block:
    text: str
    section: str = ""
    page: int | None = None
    cells: tuple[str, ...] = ()
    """A table's row keeps the parts that its text was joined from."""
    subject: str | None = None
    """A row of three named columns or more is a passage of its own, about this. It is "" if no cell names it."""
    is_heading: bool = False
    """A heading that names no section, as in a PDF, is kept with the text after it."""


@dataclass(frozen=True, kw_only=True)
class Document:
    blocks: list[Block]
    title: str | None = None


Tagged = tuple[str, Block]
"""A block comes after its HTML tag, which matters only for "title" and for headings."""


def outline(tagged: Iterable[Tagged]) -> Document:
    """Gives each block the headings above it as its section. A leading h1 is the title, unless it is chapter 1."""
    blocks: list[Block] = []
    headings: dict[str, str] = {}
    title = head_title = empty_section = None
    # A last, empty heading closes every section.
    tagged = [*tagged, ("h1", Block(text=""))]
    chapters = [_NUMBERED.match(block.text) for tag, block in tagged if tag == "h1"]
    has_title = not (chapters[0] and any(chapters[1:]))
    for tag, block in tagged:
        if tag == "title":
            head_title = head_title or block.text
        elif tag in HEADINGS:
            if empty_section and tag <= empty_section:
                # With nothing under it, a heading would otherwise be lost.
                blocks.append(Block(text=headings.pop(empty_section), section=_section(*headings.values())))
                empty_section = None
            if tag == "h1" and has_title and title is None and not blocks:
                title = block.text.strip("¶# ")
            elif heading := block.text.strip("¶# "):
                headings = {level: name for level, name in headings.items() if level < tag} | {tag: heading}
                empty_section = tag
        elif block.text:
            blocks.append(replace(block, section=_section(*headings.values())))
            empty_section = None
    return Document(title=title or head_title, blocks=blocks)


def _section(*headings: str) -> str:
    """Each paragraph holds a copy, and a title keeps only its start."""
    return ", ".join(heading[:_LONGEST_HEADING] for heading in headings)


def superscript(before: str, raised: str, *, is_link: bool = False) -> str:
    """Spells raised text in line: a power as in 10^4, an ordinal as in 1st, and a footnote mark as in 350 [7]."""
    before, mark = before[-20:], raised.strip()
    if not mark or _ATTACHED.fullmatch(mark):
        return raised
    after = " " * raised[-1].isspace()
    is_signed = re.fullmatch(r"[−–+-]\w[\d.]*", mark)
    if not is_link and mark[0] not in "[*†‡" and (is_signed or _POWER_BASE.search(before)):
        return (f"^{mark}" if re.fullmatch(r"[−–+-]?[\w.]+", mark) else f"^({mark})") + after
    if not before.strip():
        return f"[{mark.strip('[]')}] "
    # The sentence splitter keeps a mark with its sentence only if it touches the full stop.
    return f"{' ' * before[-1].isalnum()}[{mark.strip('[]')}]{after}"


def subscript(before: str, lowered: str) -> str:
    """H2O is written as people type it, but two numbers must not run together."""
    return f"_{lowered}" if before[-1:].isdigit() and lowered[:1].isdigit() else lowered


def numeral(number: int, marker: str) -> str:
    """`marker` is decimal, or lower_ or upper_ with alpha or roman."""
    if marker == "decimal" or not 0 < number < 4000:
        return str(number)
    text = ""
    if marker.endswith("alpha"):
        text = chr(ord("a") + (number - 1) % 26) * ((number + 25) // 26)
    else:
        for letters, value in _ROMAN.items():
            count, number = divmod(number, value)
            text += letters * count
    return text.upper() if marker.startswith("upper") else text


def ends_open(line: str) -> bool:
    """Says whether a line ends in a comma or an English function word, so that its sentence must go on."""
    return _OPEN_END.search(line[-12:]) is not None


def paragraphs(text: str) -> list[str]:
    """Joins wrapped lines. A blank line, a bullet, a row with tabs, or a capital after a short line starts anew."""
    lines = text.splitlines()
    lengths = sorted(len(line) for line in lines if line.strip())
    width = max(_MIN_WIDTH, min(100, lengths[len(lengths) * 9 // 10] if lengths else 0))
    found: list[list[str]] = []
    for before, line in zip(["", *lines], lines, strict=False):
        if not line.strip():
            continue
        after_short = len(before.rstrip()) < _SHORT_LINE * width and not line.lstrip()[0].islower()
        if not before.strip() or (after_short and not ends_open(before)) or BULLET.match(line) or "\t" in line.strip():
            found.append([])
        found[-1] += line.split()
    return [" ".join(words) for words in found]


def sentences(paragraph: str) -> list[str]:
    """The splitter slows down on a very long text, which therefore goes through it a window at a time."""
    found: list[str] = []
    start = 0
    while start < len(paragraph):
        window = paragraph[start : start + _WINDOW]
        parts = list(sentencex.segment("en", window)) or [window]
        if start + _WINDOW < len(paragraph):
            parts = parts[:-1] or [window[: window.rfind(" ") + 1 or None]]
        found += parts
        start += sum(map(len, parts))
    joined: list[str] = []
    for sentence in filter(None, map(str.strip, found)):
        if joined and _NUMBERING.fullmatch(joined[-1]):
            sentence = f"{joined.pop()} {sentence}"
        joined.append(sentence)
    return joined
