"""BM25 on `rank-bm25`: slow and in memory, but an independent check on the default."""

import math
from collections import Counter
from collections.abc import Sequence

from pydantic import PositiveFloat, PositiveInt
from rank_bm25 import BM25Okapi

from imrag.index.corpus import Corpus
from imrag.protocols import Search
from imrag.retrieval.hits import best_hits
from imrag.retrieval.term_ids import passage_terms
from imrag.retrieval.tokenizers import TOKENIZERS, Tokenizer, Version
from imrag.runtime.ranges import Fraction
from imrag.types import Hit, Passage


class _Scorer:
    def __init__(self, passages: Sequence[Passage], k1: float, b: float, title_weight: int, terms: Tokenizer) -> None:
        documents = [passage_terms(passage, title_weight, terms) for passage in passages]
        self._passages, self._terms = passages, terms
        self._engine = BM25Okapi(documents, k1=k1, b=b) if any(documents) else None
        if self._engine is not None:
            # Lucene's IDF, since Okapi's is 0 for a match in a tiny corpus; and Lucene's scale, without k1 + 1.
            counts = Counter(term for document in documents for term in set(document))
            self._engine.idf = {
                term: math.log(1 + (len(documents) - count + 0.5) / (count + 0.5)) / (k1 + 1)
                for term, count in counts.items()
            }

    def search(self, search: Search, k: int) -> list[Hit]:
        if self._engine is None:
            return []
        return best_hits(self._passages, self._engine.get_scores(sorted(set(self._terms(search.query)))), search, k)


class RankBM25:
    def __init__(
        self,
        *,
        corpus: Corpus,
        k1: PositiveFloat = 1.2,
        b: Fraction = 0.75,
        title_weight: PositiveInt = 3,
        tokenizer: Version = 2,
    ) -> None:
        self._scorer_for = corpus.per_question(
            lambda passages: _Scorer(passages, k1, b, title_weight, TOKENIZERS[tokenizer])
        )

    def retrieve(self, searches: Sequence[Search], k: int) -> list[list[Hit]]:
        return [self._scorer_for(search.question).search(search, k) for search in searches]
