"""Dense search: a `sentence-transformers` encoder, and FAISS. Scores are cosines."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import PositiveInt

from imrag.errors import ConfigError
from imrag.index.arrays import Array
from imrag.index.corpus import Corpus
from imrag.index.folder import Index
from imrag.index.manifest import Settings
from imrag.models.cpu.bert import is_quantised
from imrag.models.pool import Models
from imrag.protocols import Search
from imrag.retrieval.faiss_index import CODE_BOOK, POINTS_PER_LIST, faiss_index
from imrag.retrieval.hits import best_hits, fresh_hits
from imrag.retrieval.vectors import Encoder, embed_in_shards, shard_files
from imrag.runtime.files import atomic
from imrag.types import Hit, Passage

Finder = Callable[[Array, Search, int], list[Hit]]


@dataclass(kw_only=True)
class Dense:
    corpus: Corpus
    models: Models
    model: str = "sentence-transformers/all-MiniLM-L6-v2"
    query_prefix: str = ""
    passage_prefix: str = ""
    max_tokens: PositiveInt = 128
    batch_size: PositiveInt = 16
    structure: Literal["flat", "hnsw", "ivfpq"] = "flat"
    neighbours: PositiveInt = 32
    code_bytes: PositiveInt = 48
    effort: PositiveInt = 64

    def __post_init__(self) -> None:
        inner = self.models.sentence_encoder(self.model)
        inner.max_seq_length = min(self.max_tokens, inner.max_seq_length or self.max_tokens)
        self._encoder = Encoder(self.model, inner, self.query_prefix, self.passage_prefix, self.batch_size)
        self._finder_for = self.corpus.per_question(self._in_memory, self._on_disk)

    def retrieve(self, searches: Sequence[Search], k: int) -> list[list[Hit]]:
        queries = list(dict.fromkeys(search.query for search in searches if search.query.strip()))
        vectors = dict(zip(queries, self._vectors(queries), strict=True))
        return [self._finder_for(s.question)(vectors[s.query], s, k) if s.query in vectors else [] for s in searches]

    def _vectors(self, queries: Sequence[str]) -> Array:
        return self._encoder.queries(queries)

    def _in_memory(self, passages: Sequence[Passage]) -> Finder:
        """A question's own few paragraphs are searched exactly, whatever the structure."""
        if not passages:
            return lambda *_: []
        vectors = self._encoder.passages(passages)
        return lambda query, search, k: best_hits(passages, vectors @ query, search, k, floor=-math.inf)

    def _on_disk(self, index: Index) -> Finder:
        settings = self._settings(index)
        layout = self._layout(len(index.passages), settings["dimension"])
        faiss = faiss_index()

        def embed(data: Path, work: Path) -> Settings:
            return embed_in_shards(self._encoder, index.passages, data, index.earlier_part("vectors", settings))

        def build(data: Path, work: Path) -> Settings:
            # A part of their own, so that another structure needs no second embedding.
            vectors = index.part("vectors", settings, embed)
            with atomic(data / "index.faiss") as temporary:
                faiss.build(layout, shard_files(vectors), len(index.passages), settings["dimension"], temporary)
            return {"model": self._encoder.name}

        path = index.part("dense", settings | {"structure": layout}, build) / "index.faiss"
        effort = {"flat": {}, "hnsw": {"efSearch": self.effort}, "ivfpq": {"nprobe": self.effort}}
        faiss.open(path, effort[self.structure])
        return lambda query, s, k: fresh_hits(index.passages, faiss.search(query, k + len(s.evidence)), s, k)

    def _settings(self, index: Index) -> Settings:
        """Vectors of either precision serve, so none is embedded again, unless fp32 is wanted and can be added."""
        exact, in_int8 = self._encoder.settings(), is_quantised(self._encoder.model)
        rough = exact | {"precision": "int8"}
        if index.has("vectors", exact):
            return exact
        return rough if in_int8 or (index.has("vectors", rough) and not index.writable) else exact

    def _layout(self, size: int, dimension: int) -> str:
        """Returns a string for FAISS's index factory."""
        if self.structure != "ivfpq":
            return "Flat" if self.structure == "flat" else f"HNSW{self.neighbours}"
        if size < CODE_BOOK:
            raise ConfigError(f"structure=ivfpq needs {CODE_BOOK} passages to learn from, not {size}; use flat")
        if dimension % self.code_bytes:
            raise ConfigError(f"code_bytes={self.code_bytes} must divide the encoder's {dimension} dimensions")
        return f"IVF{min(4 * math.isqrt(size), size // POINTS_PER_LIST)},PQ{self.code_bytes}np"
