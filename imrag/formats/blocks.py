"""Every document is read into paragraphs, each with its section and page."""

import re
from dataclasses import dataclass

import sentencex

_BULLET = re.compile(r"\s*([-*•▪◦–]|\d{1,2}[.)])\s")
_SHORT_LINE = 0.6
_MIN_WIDTH = 50
_WINDOW = 8000


@dataclass(frozen=True, kw_only=True)
class Block:
    text: str
    section: str = ""
    page: int | None = None


@dataclass(frozen=True, kw_only=True)
class Document:
    blocks: list[Block]
    title: str | None = None


def paragraphs(text: str) -> list[str]:
    """Joins lines that were wrapped. A blank line, a bullet, or a capital after a short line starts a paragraph."""
    lines = text.splitlines()
    lengths = sorted(len(line) for line in lines if line.strip())
    width = max(_MIN_WIDTH, min(100, lengths[len(lengths) * 9 // 10] if lengths else 0))
    found: list[list[str]] = []
    for before, line in zip(["", *lines], lines, strict=False):
        if not line.strip():
            continue
        after_short = len(before.rstrip()) < _SHORT_LINE * width and not line.lstrip()[0].islower()
        if not before.strip() or after_short or _BULLET.match(line):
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
    return [sentence.strip() for sentence in found if sentence.strip()]
