"""Packs paragraphs into passages of whole sentences. A passage stays within one section and one page."""

import textwrap
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from imrag.formats.blocks import Block, sentences


class Chunk(NamedTuple):
    section: str
    page: int | None
    sentences: list[str]
    subject: str = ""


def chunks(blocks: Sequence[Block], length: int) -> Iterator[Chunk]:
    """Yields chunks of at most `length` characters. Only a sentence that is longer still is cut, between words."""
    for (section, page), group in groupby(blocks, key=lambda block: (block.section, block.page)):
        current: list[str] = []
        for block in group:
            if block.subject is not None:
                # Among its neighbours, a row lends its cells to the wrong name.
                if current:
                    yield Chunk(section, page, current)
                    current = []
                yield from (Chunk(section, page, [part], block.subject) for part in _row_parts(block, length))
                continue
            # A paragraph that does not fit starts a passage, unless that would strand a heading.
            if (block.is_heading or _length([*current, block.text]) > length) and _length(current) > length // 4:
                yield Chunk(section, page, current)
                current = []
            for sentence in _row_parts(block, length) if block.cells else sentences(block.text):
                for part in [sentence] if len(sentence) <= length else textwrap.wrap(sentence, length):
                    if _length([*current, part]) > length:
                        yield Chunk(section, page, current)
                        current = []
                    current.append(part)
        if current:
            yield Chunk(section, page, current)


def _row_parts(row: Block, length: int) -> list[str]:
    """A row that is too long for a passage is cut between cells or sentences, and each part repeats its first cell."""
    if len(row.text) <= length:
        return [row.text]
    key, cells = (f"{row.cells[0]}; ", row.cells[1:]) if len(row.cells[0]) < length // 3 else ("", row.cells)
    room = length - len(key)
    parts: list[str] = []
    for cell in cells:
        for number, piece in enumerate([cell] if len(cell) <= room else sentences(cell)):
            if parts and len(parts[-1]) + len(piece) + 2 <= room:
                parts[-1] += f" {piece}" if number else f"; {piece}"
            else:
                parts += textwrap.wrap(piece, room)
    return [key + part for part in parts]


def _length(texts: Sequence[str]) -> int:
    return sum(map(len, texts)) + len(texts) - 1
