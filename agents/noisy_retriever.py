"""A Retriever built from labels, which shows how any agent fares as the share of wrong passages rises."""

import random
from collections.abc import Sequence

from imrag.data.hard_negatives import hard_negatives, mixed
from imrag.data.splits import Splits
from imrag.index.corpus import Corpus
from imrag.protocols import Retriever, Search
from imrag.runtime.ranges import Fraction
from imrag.types import Hit, Passage, Question

from .oracle import GoldRetriever

_DEPTH = 30


class NoisyRetriever:
    """For any query it returns the gold passages, with the share `wrong` swapped for the best misses of `base`."""

    ceiling = True

    def __init__(self, *, data: Splits, corpus: Corpus, base: Retriever, wrong: Fraction = 0.5) -> None:
        self._gold = GoldRetriever(data=data, corpus=corpus)
        self._labels = {example.question: example.labels for example in data.everything if example.labels}
        self._base, self._wrong = base, wrong

    def retrieve(self, searches: Sequence[Search], k: int) -> list[list[Hit]]:
        asked = [Search(query=search.question.text, question=search.question) for search in searches]
        found = zip(searches, self._gold.retrieve(asked, _DEPTH), self._base.retrieve(asked, _DEPTH), strict=True)
        return [
            [Hit(passage=p, score=1.0) for p in self._mixed(search.question, *hits) if p not in search.evidence][:k]
            for search, *hits in found
        ]

    def _mixed(self, question: Question, gold: Sequence[Hit], hits: Sequence[Hit]) -> list[Passage]:
        labels = self._labels[question]
        wrong = hard_negatives(question, labels, hits, (labels.answer, *labels.aliases))
        return mixed([hit.passage for hit in gold], wrong, self._wrong, random.Random(question.id))
