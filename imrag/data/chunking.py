"""Paragraphs to passages of whole sentences. A passage stays within one section and one page."""

import textwrap
from collections.abc import Iterator, Sequence
from itertools import groupby

from imrag.formats.blocks import Block, sentences

Chunk = tuple[str, int | None, list[str]]
"""A section, a page, and sentences."""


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
