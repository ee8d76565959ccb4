"""Joins a PDF's lines into paragraphs, across columns and pages, and mends the words that line ends have broken."""

import gzip
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from importlib.resources import files
from itertools import pairwise

from imrag.formats.blocks import BULLET, Block, ends_open, sentences
from imrag.formats.pdf_layout import Run, TableRow
from imrag.formats.tables import labelled

_FINISHED = re.compile(r"[.!?:。！？][\"'”’)]*( ?\[[^\]]*\])?$")
_LABEL = re.compile(r"[A-Z][\w ]{0,20}: |\[\d+\] [A-Z]")
_CAPTION = re.compile(r"(Fig(ure|\.)|Table|Listing|Algorithm) [\dIVX]+[.:]", re.IGNORECASE)
_LETTERS = re.compile(r"[^\W\d_]+")
_UNSPACED = re.compile("[\u3000-\u30ff\u3400-\u9fff\uff00-\uffef]{2}")
_LOOK_BACK = 40
"""A sentence may be interrupted by this many footnotes, captions, table rows and labels of figures."""


@dataclass
class _Paragraph:
    page: int
    column: int
    """Counts the columns and pages so far."""
    lines: list[Run]


def to_blocks(pages: list[list[Run | TableRow]]) -> list[Block]:
    words = _Words(pages)
    blocks: list[Block] = []
    unfinished: list[tuple[int, _Paragraph]] = []
    for item in _paragraphs(pages):
        if isinstance(item, tuple):
            page, row = item
            blocks.append(replace(labelled([words.join(cell) for cell in row.cells], row.names), page=page))
            continue
        text = words.join([line.text for line in item.lines])
        rest, place = text, len(blocks)
        unfinished = [(number, one) for number, one in unfinished if len(blocks) - number <= _LOOK_BACK]
        for number, earlier in reversed(unfinished):
            if _continues(earlier, item, is_next=number == len(blocks) - 1):
                # A sentence belongs to the page that it starts on.
                end, *others = sentences(text) if blocks[number].page != item.page else [text]
                blocks[number] = replace(blocks[number], text=words.join([blocks[number].text, end]), is_heading=False)
                rest, place = " ".join(others), len(blocks) if others else number
                break
        if (len(text) > 60 or _FINISHED.search(text) or place < len(blocks)) and not _CAPTION.match(text):
            # More prose of the same size has come between.
            last = item.lines[-1]
            unfinished = [(n, one) for n, one in unfinished if n != place and not _same_size(one.lines[-1], last)]
        if rest:
            is_heading = len(item.lines) == 1 and len(rest) < 60 and not _FINISHED.search(rest) and _stands_out(item)
            blocks.append(Block(text=rest, page=item.page, is_heading=is_heading))
        if not _FINISHED.search(text[-30:]) and not text.endswith((";", "{", "}")):
            unfinished.append((place, item))
    return [block for block in blocks if block.text]


def _stands_out(paragraph: _Paragraph) -> bool:
    line = paragraph.lines[0]
    return line.text.isupper() or re.search(rb"bold|medi|bx|black|-B$", line.font, re.IGNORECASE) is not None


def _same_size(first: Run, second: Run) -> bool:
    return abs(first.size - second.size) < 0.06 * first.size


def _is_alike(earlier: _Paragraph, later: _Paragraph) -> bool:
    fonts = {line.font for line in earlier.lines}
    is_caption = _CAPTION.match(later.lines[0].text)
    return not is_caption and any(one.font in fonts and _same_size(earlier.lines[-1], one) for one in later.lines)


def _continues(earlier: _Paragraph, later: _Paragraph, *, is_next: bool) -> bool:
    last, first = earlier.lines[-1], later.lines[0]
    if (earlier.column == later.column and not is_next) or BULLET.match(first.text) or not _is_alike(earlier, later):
        return False
    if earlier.column == later.column:
        return first.text[0].islower() and (ends_open(last.text) or len(last.text) > 40)
    if first.text[0].islower():
        return is_next or len(earlier.lines) > 1 or len(last.text) > 30
    is_full = len(last.text) > 30 and last.right - last.left > 0.8 * max(o.right - o.left for o in earlier.lines)
    is_prose = (len(later.lines) > 1 or _FINISHED.search(first.text)) and not _LABEL.match(first.text)
    return ends_open(last.text) or last.text.endswith("-") or bool(is_full and is_prose)


def _paragraphs(pages: list[list[Run | TableRow]]) -> Iterator[_Paragraph | tuple[int, TableRow]]:
    pitches, column = _pitches(pages), 0
    for page, items in enumerate(pages, 1):
        column += 1
        current: _Paragraph | None = None
        for item in items:
            last = current.lines[-1] if current else None
            if current and last and isinstance(item, Run) and not _breaks(current.lines, item, pitches):
                current.lines.append(item)
                continue
            if current:
                yield current
            if isinstance(item, TableRow):
                current, column = None, column + 1
                yield page, item
            else:
                column += bool(last and (item.y > last.y + 2 * last.size or _CAPTION.match(item.text)))
                current = _Paragraph(page, column, [item])
        if current:
            yield current


def _pitches(pages: list[list[Run | TableRow]]) -> dict[int, float]:
    """Returns the usual distance between the lines of a paragraph, for each size of font."""
    steps = defaultdict(list)
    for above, below in (pair for items in pages for pair in pairwise(items)):
        if not isinstance(above, Run) or not isinstance(below, Run) or _FINISHED.search(above.text[-12:]):
            continue
        if 0.9 < (above.y - below.y) / above.size < 2.6 and _same_size(above, below):
            steps[round(above.size)].append(above.y - below.y)
    return {size: sorted(found)[(len(found) - 1) // 2] for size, found in steps.items()}


def _breaks(lines: list[Run], line: Run, pitches: dict[int, float]) -> bool:
    last = lines[-1]
    size, step = max(last.size, line.size), last.y - line.y
    if abs(step) < size / 2:
        return not -size < line.left - last.right < 3 * size
    pitch = max(pitches.get(round(size), 0), 1.2 * size)
    goes_on = ends_open(last.text) or line.text[0].islower()
    if not 0 < step < (1.6 if goes_on else 1.25) * pitch or line.left > last.right or line.right < last.left:
        return True
    if BULLET.match(line.text) and not (ends_open(last.text) and line.text[0].isdigit()):
        return True
    if goes_on or last.text.endswith("-"):
        return abs(last.size - line.size) > 0.3 * size
    # A line was ended on purpose if the next word would have fitted on it with room to spare.
    word = (line.right - line.left) * len(line.text.split()[0]) / len(line.text)
    is_short = max(one.right for one in [*lines[-3:], line]) - last.right > word + 3 * size or len(last.text) < 20
    is_indented = line.left > last.left + size / 2 and _FINISHED.search(last.text[-12:]) and len(lines) > 1
    return bool(is_short or is_indented or _LABEL.match(line.text) or not _same_size(last, line))


def _is_unspaced(before: str, line: str) -> bool:
    """No space follows a dash or a slash that touches its word, except as in "pre- and post-war"."""
    if re.match(r"\w[-‐–—/]", before[-2:]):
        return not line.startswith(("and ", "or "))
    return _UNSPACED.match(before[-1] + line[0]) is not None


@cache
def _english() -> dict[str, int]:
    # SpellChecker() takes four times as long to load the same list.
    counts: dict[str, int] = json.loads(gzip.decompress((files("spellchecker") / "resources/en.json.gz").read_bytes()))
    return counts


class _Words:
    """Decides whether a hyphen at a line's end is real: by the document's own spelling, or else by a dictionary."""

    def __init__(self, pages: list[list[Run | TableRow]]) -> None:
        self._pages = pages

    @cached_property
    def _spellings(self) -> set[str]:
        text = " ".join(item.text for items in self._pages for item in items if isinstance(item, Run)).lower()
        text = " ".join(set(text.split()))
        compounds = (word.split("-") for word in re.findall(r"[\w-]+", text) if "-" in word)
        return {*_LETTERS.findall(text), *("-".join(pair) for parts in compounds for pair in pairwise(parts))}

    def join(self, lines: list[str]) -> str:
        parts = lines[:1]
        for before, line in pairwise(lines):
            if before.endswith("\xad") or (before.endswith(("-", "‐")) and self._is_broken(before, line)):
                parts[-1] = before[:-1]
            elif not (re.match(r"\w[-‐–—/]", before[-2:]) or _UNSPACED.match(before[-1] + line[0])) or (
                before[-1] == "-" and line.startswith(("and ", "or "))
            ):
                parts.append(" ")
            parts.append(line)
        return "".join(parts)

    def _is_broken(self, before: str, line: str) -> bool:
        head, tail = re.search(r"[^\W\d_]+(?=.$)", before[-40:]), _LETTERS.match(line)
        if not head or not tail:
            return False
        first, second = head[0].lower(), tail[0].lower()
        if f"{first}-{second}" in self._spellings and first + second not in self._spellings:
            return False
        if first + second in self._spellings:
            return True
        if tail[0].istitle() or head[0].isupper() != tail[0].isupper():
            return False
        return first + second in _english() or not (first in _english() and second in _english() and len(second) > 2)
