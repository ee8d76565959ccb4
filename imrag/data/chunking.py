"""Packs paragraphs into passages of whole sentences. A passage stays within one section and one page."""

import textwrap
from collections.abc import Iterator, Sequence
from itertools import groupby

from imrag.formats.blocks import Block, sentences

Chunk = tuple[str, int | None, list[str]]
"""A chunk holds a section, a page, and sentences."""


def chunks(blocks: Sequence[Block], length: int) -> Iterator[Chunk]:
    """Yields chunks of at most `length` characters. Only a sentence that is longer still is cut, between words."""
    for (section, page), group in groupby(blocks, key=lambda block: (block.section, block.page)):
        current: list[str] = []
        for block in group:
            # A paragraph that does not fit starts a passage, unless that would strand a heading.
            if _length([*current, block.text]) > length and _length(current) > length // 4:
                yield section, page, current
                current = []
            for sentence in sentences(block.text):
                for part in [sentence] if len(sentence) <= length else textwrap.wrap(sentence, length):
                    if _length([*current, part]) > length:
                        yield section, page, current
                        current = []
                    current.append(part)
        if current:
            yield section, page, current


def _length(texts: Sequence[str]) -> int:
    return sum(map(len, texts)) + len(texts) - 1
