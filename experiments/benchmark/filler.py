"""Generated passages for benchmarks of scale. They mean nothing, but their words are spread as in real text."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from imrag.types import Passage

_BATCH = 10_000
_TAIL = 0.6
"""The Pareto exponent of invented words' ranks, which makes the vocabulary grow as about the corpus to the 0.6."""
_AS_LETTERS = str.maketrans("0123456789", "bakomitulr")


def filler(real: Sequence[Passage], count: int, seed: int = 0) -> Iterator[Passage]:
    """Lengths and word frequencies are the real passages'. New words come as often as real words occur just once."""
    rng = np.random.default_rng(seed)
    counts = Counter(word for passage in real for word in str(passage).split())
    known = np.array([word for word, times in counts.items() for _ in range(times)], dtype=object)
    novelty = sum(times == 1 for word, times in counts.items() if word.isalpha()) / len(known)
    shapes = np.array([(len(passage.heading.split()), len(passage.text.split())) for passage in real])
    for start in range(0, count, _BATCH):
        chosen = shapes[rng.integers(len(shapes), size=min(_BATCH, count - start))]
        words = known[rng.integers(len(known), size=chosen.sum())]
        new = np.flatnonzero(rng.random(len(words)) < novelty)
        ranks = len(counts) * (1 + rng.pareto(_TAIL, size=len(new)))
        words[new] = [f"{rank:.0f}".translate(_AS_LETTERS) for rank in ranks.tolist()]
        flat, end = words.tolist(), 0
        for in_title, in_text in chosen.tolist():
            first, end = end, end + in_title + in_text
            yield Passage(
                title=" ".join(flat[first : first + in_title]), sentences=(" ".join(flat[first + in_title : end]),)
            )
