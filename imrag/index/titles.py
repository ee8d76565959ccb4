"""Finds the passages that a text names by their titles."""

import hashlib
from collections.abc import Sequence

import numpy as np

from imrag.data.profiles import short_name_of
from imrag.data.text import cased_words, terms, words
from imrag.index.arrays import Array
from imrag.types import Passage

_LONGEST_NAME = 12


def key_of(passage: Passage) -> int:
    return _key(words(short_name_of(passage)))


def _key(name: Sequence[str]) -> int:
    return int.from_bytes(hashlib.blake2b(" ".join(name).encode(), digest_size=8).digest()) >> 1


def table(keys: Array) -> Array:
    """Returns two rows: the passages' keys in order, and the passage that each belongs to."""
    order = np.argsort(keys, kind="stable")
    return np.stack([keys[order], order])


class Titles:
    def __init__(self, passages: Sequence[Passage], sorted_keys: Array | None = None) -> None:
        if sorted_keys is None:
            sorted_keys = table(np.array([key_of(passage) for passage in passages], dtype=np.int64))
        self._passages = passages
        self.keys, self.rows = sorted_keys

    def titled(self, title: str) -> list[Passage]:
        key = key_of(Passage(title=title, sentences=()))
        rows = self.rows[np.searchsorted(self.keys, key) : np.searchsorted(self.keys, key, side="right")]
        return [passage for row in rows.tolist() if (passage := self._passages[row]).title == title]

    def named_in(self, text: str) -> list[Passage]:
        """Keeps the order of the text. A name inside a longer name, or a lone lower-case word, is no mention."""
        cased = cased_words(text)
        lower = [word.lower() for word in cased]
        spans = [
            (start, end)
            for start in range(len(lower))
            for end in range(min(start + _LONGEST_NAME, len(lower)), start + cased[start].islower(), -1)
        ]
        keys = np.array([_key(lower[start:end]) for start, end in spans], dtype=np.int64)
        firsts, lasts = np.searchsorted(self.keys, keys), np.searchsorted(self.keys, keys, side="right")
        rows: list[int] = []
        reached = 0
        for number in np.flatnonzero(lasts > firsts).tolist():
            start, end = spans[number]
            if end > reached and terms(" ".join(lower[start:end])):
                reached = end
                rows += self.rows[firsts[number] : lasts[number]].tolist()
        return [self._passages[row] for row in dict.fromkeys(rows)]
