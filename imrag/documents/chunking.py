"""Paragraphs to passages of whole sentences. A passage stays within one section and one page."""

import textwrap
from collections.abc import Iterator, Sequence
from itertools import groupby

import sentencex

from imrag.documents.blocks import Block

Chunk = tuple[str, int | None, list[str]]
"""A section, a page, and sentences."""

_WINDOW = 8000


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


def chunks(blocks: Sequence[Block], length: int) -> Iterator[Chunk]:
    """Of at most `length` characters. Only a sentence that is longer still is cut, between words."""
    for (section, page), together in groupby(blocks, key=lambda block: (block.section, block.page)):
        held: list[str] = []
        for block in together:
            # A paragraph that does not fit starts a passage, unless that would strand a heading.
            if _length([*held, block.text]) > length and _length(held) > length // 4:
                yield section, page, held
                held = []
            for sentence in sentences(block.text):
                for part in [sentence] if len(sentence) <= length else textwrap.wrap(sentence, length):
                    if _length([*held, part]) > length:
                        yield section, page, held
                        held = []
                    held.append(part)
        if held:
            yield section, page, held


def _length(texts: Sequence[str]) -> int:
    return sum(map(len, texts)) + len(texts) - 1
