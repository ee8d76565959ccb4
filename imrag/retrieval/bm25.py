"""BM25 on `bm25s`, with Lucene's IDF, which stays positive however small the corpus is."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import bm25s
from pydantic import NonNegativeFloat, PositiveInt

from imrag.errors import SearchIndexError
from imrag.index import arrays, manifest
from imrag.index.corpus import Corpus
from imrag.index.folder import Index
from imrag.protocols import Search
from imrag.retrieval.hits import best_hits
from imrag.retrieval.term_counts import count
from imrag.retrieval.term_ids import Documents, Shard, tokenise, tokenise_in_shards
from imrag.retrieval.tokenizers import TOKENIZERS, Tokenizer, Version
from imrag.runtime import progress
from imrag.runtime.files import read_json, write_json
from imrag.runtime.ranges import Fraction
from imrag.types import Hit, Passage

_MATRIX = ("data", "indices", "indptr")


@dataclass(frozen=True, kw_only=True)
class Matrix:
    passages: Sequence[Passage]
    vocabulary: dict[str, int]
    engine: Any
    terms: Tokenizer

    def search(self, search: Search, k: int) -> list[Hit]:
        # A term counts once, or a policy learns to raise a score by repeating itself.
        ids = sorted({self.vocabulary[term] for term in self.terms(search.query) if term in self.vocabulary})
        return best_hits(self.passages, self.engine.get_scores_from_ids(ids), search, k) if ids else []


class BM25:
    """`title_weight` is how many times a title's terms are counted."""

    def __init__(
        self,
        *,
        corpus: Corpus,
        k1: NonNegativeFloat = 1.2,
        b: Fraction = 0.75,
        title_weight: PositiveInt = 3,
        tokenizer: Version = 2,
    ) -> None:
        self._k1, self._b, self._title_weight = k1, b, title_weight
        self._version, self._terms = tokenizer, TOKENIZERS[tokenizer]
        self.matrix_for = corpus.per_question(self._in_memory, self._on_disk)

    def retrieve(self, searches: Sequence[Search], k: int) -> list[list[Hit]]:
        return [self.matrix_for(search.question).search(search, k) for search in searches]

    def _engine(self) -> Any:
        # SciPy makes the matrix in linear time; the default sorts every posting, in thrice the memory.
        return bm25s.BM25(k1=self._k1, b=self._b, method="lucene", csc_backend="scipy")

    def _weigh(self, passages: Sequence[Passage], shards: Iterable[Shard]) -> Matrix:
        documents, engine = Documents(shards), self._engine()
        if documents.vocabulary:
            engine.scores = engine.build_index_from_ids(
                unique_token_ids=list(documents.vocabulary.values()), corpus_token_ids=documents, show_progress=False
            )
        return Matrix(passages=passages, vocabulary=documents.vocabulary, engine=engine, terms=self._terms)

    def _in_memory(self, passages: Sequence[Passage]) -> Matrix:
        return self._weigh(passages, [tokenise(passages, self._title_weight, self._terms)])

    def _settings(self, version: Version) -> manifest.Settings:
        settings = {"k1": float(self._k1), "b": float(self._b), "title_weight": self._title_weight}
        return settings if version == 1 else settings | {"tokenizer": version}

    def _part(self, index: Index, build: manifest.Build) -> tuple[Path, Version]:
        """An index that cannot gain a part is searched with the tokenizer that made the part that it has."""
        try:
            return index.part("bm25", self._settings(self._version), build), self._version
        except SearchIndexError:
            stored = [manifest.settings_of(folder) for folder in index.folder.glob("bm25-*")]
            versions = [v for v in TOKENIZERS if {"corpus": index.hash, **self._settings(v)} in stored]
            if not versions or self._version in versions:
                raise
        version = max(versions)
        progress.note(
            f"{index.name} is searched with its own BM25 tokenizer, version {version}. "
            f"To add version {self._version}: imrag index {index.name} retriever.tokenizer={self._version}"
        )
        return index.part("bm25", self._settings(version), build), version

    def _on_disk(self, index: Index) -> Matrix:
        def build_for_updates(data: Path, _: Path) -> dict[str, Any]:
            earlier = index.earlier_part("bm25", self._settings(self._version))
            counts = count(index, earlier, lambda passages: tokenise(passages, self._title_weight, self._terms))
            for name, array in counts.weighed(self._k1, self._b).items():
                arrays.save(data / f"{name}.npy", array)
            write_json(data / "terms.json", counts.terms)
            return {"terms": len(counts.terms)}

        def build(data: Path, work: Path) -> dict[str, Any]:
            shards = tokenise_in_shards(index.passages, self._title_weight, self._terms, work)
            matrix = self._weigh(index.passages, shards)
            for name in _MATRIX if matrix.vocabulary else ():
                arrays.save(data / f"{name}.npy", matrix.engine.scores[name])
            write_json(data / "terms.json", list(matrix.vocabulary))
            return {"terms": len(matrix.vocabulary)}

        (data, version), engine = self._part(index, build_for_updates if index.files else build), self._engine()
        vocabulary = {term: id_ for id_, term in enumerate(read_json(data / "terms.json"))}
        if vocabulary:
            engine.scores = {name: arrays.load(data / f"{name}.npy") for name in _MATRIX}
            engine.scores["num_docs"] = len(index.passages)
            engine.nonoccurrence_array = None
        return Matrix(passages=index.passages, vocabulary=vocabulary, engine=engine, terms=TOKENIZERS[version])
