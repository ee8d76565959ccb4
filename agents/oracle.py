"""The oracle: the Answerer reads the gold passages. It shows what perfect retrieval would be worth."""

import sys
from collections.abc import Sequence

from imrag.data.splits import Splits
from imrag.errors import DataError
from imrag.index.corpus import Corpus
from imrag.protocols import Search
from imrag.reasoner.answerer import Answerer
from imrag.refiners.passthrough import PassThrough
from imrag.types import Hit, Passage, Question

from .rag import RAG


class Oracle(RAG):
    """Reads the gold passages."""

    ceiling = True

    def __init__(self, *, data: Splits, corpus: Corpus, answerer: Answerer | None) -> None:
        gold = GoldRetriever(data=data, corpus=corpus)
        super().__init__(retriever=gold, refiner=PassThrough(), answerer=answerer, top_k=sys.maxsize)


class GoldRetriever:
    """This one Retriever is built from labels. A gold passage that the question lacks comes from the corpus."""

    def __init__(self, *, data: Splits, corpus: Corpus) -> None:
        self._labels = {example.question: example.labels for example in data.everything}
        self._corpus = corpus
        for example in data.eval:
            self._gold(example.question)

    def retrieve(self, searches: Sequence[Search], k: int) -> list[list[Hit]]:
        return [
            [Hit(passage=p, score=1.0) for p in self._gold(s.question) if p not in s.evidence][:k] for s in searches
        ]

    def _gold(self, question: Question) -> list[Passage]:
        labels = self._labels.get(question)
        if labels is None or not labels.keys:
            raise DataError(f"the oracle needs gold passages, and question {question.id} names none")
        found = self._corpus.gold(question, labels) | {labels.key(passage): passage for passage in labels.gold}
        if missing := [key for key in labels.keys if key not in found]:
            raise DataError(
                f"the oracle needs the gold passage '{missing[0]}' of question {question.id}, "
                "which neither the data nor the corpus holds"
            )
        return [found[key] for key in labels.keys]
