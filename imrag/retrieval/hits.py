"""Turns scores into hits."""

from collections.abc import Iterable, Sequence

import numpy as np

from imrag.index.arrays import Array
from imrag.protocols import Search
from imrag.types import Hit, Passage


def fresh_hits(passages: Sequence[Passage], ranked: Iterable[tuple[int, float]], search: Search, k: int) -> list[Hit]:
    """Returns the first k rows that are not evidence already. FAISS fills a short list with row -1."""
    hits = [Hit(passage=passages[row], score=score) for row, score in ranked if row >= 0]
    return [hit for hit in hits if hit.passage not in search.evidence][:k]


def best_hits(passages: Sequence[Passage], scores: Array, search: Search, k: int, floor: float = 0.0) -> list[Hit]:
    """Takes the best of the passages that score above `floor`. Ties go to the earlier row."""
    wanted = k + len(search.evidence)
    # The best of a sample bound the best of all from below, which spares sorting most of a large corpus.
    sample = scores[::64]
    bound = np.sort(sample)[-wanted] if len(sample) > wanted else floor
    best = np.flatnonzero(scores >= bound if bound > floor else scores > floor)
    best = best[np.argsort(-scores[best], kind="stable")[:wanted]]
    return fresh_hits(passages, zip(best.tolist(), scores[best].tolist(), strict=True), search, k)
