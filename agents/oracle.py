"""The oracle: the Answerer reads the gold passages. It shows what perfect retrieval would be worth."""

import sys
from collections.abc import Sequence

from imrag.data.splits import Splits
from imrag.index.corpus import Corpus
from imrag.reasoner.answerer import Answerer
from imrag.refiners.passthrough import PassThrough
from imrag.retrieval.oracle import GoldRetriever
from imrag.types import Monologue, Question

from .rag import RAG


class Oracle:
    ceiling = True

    def __init__(self, *, data: Splits, corpus: Corpus, answerer: Answerer | None) -> None:
        gold = GoldRetriever(data=data, corpus=corpus)
        self._reader = RAG(retriever=gold, refiner=PassThrough(), answerer=answerer, top_k=sys.maxsize)

    def run(self, questions: Sequence[Question]) -> list[Monologue]:
        return self._reader.run(questions)
