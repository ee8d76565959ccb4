"""BM25 for an index of documents, which keeps its term counts so that an update tokenises only new passages."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

import numpy as np
from scipy import sparse

from imrag.index import arrays
from imrag.index.arrays import Array
from imrag.index.folder import Index
from imrag.retrieval.term_ids import Shard
from imrag.runtime.files import read_json
from imrag.types import Passage

COUNTS = "counts"


@dataclass(frozen=True)
class Counts:
    terms: list[str]
    matrix: sparse.csc_array
    """It has a row for each passage, and a column for each term."""

    def weighed(self, k1: float, b: float) -> dict[str, Array]:
        """Returns the arrays that `bm25s` would build a passage at a time, and the counts."""
        matrix, frequencies = self.matrix, np.diff(self.matrix.indptr)
        lengths = matrix.sum(axis=1)
        idf = np.log1p((len(lengths) - frequencies + 0.5) / (frequencies + 0.5)).astype(np.float32)
        damping = (k1 * (1 - b + b * lengths / (lengths.mean() or 1))).astype(np.float32)
        counts = matrix.data.astype(np.float32)
        scores = np.repeat(idf, frequencies) * counts / (damping[matrix.indices] + counts)
        indices, indptr = (array.astype(np.int32) for array in (matrix.indices, matrix.indptr))
        return {"data": scores, "indices": indices, "indptr": indptr, COUNTS: matrix.data}


def count(index: Index, earlier: tuple[Index, Path] | None, tokenise: Callable[[Iterable[Passage]], Shard]) -> Counts:
    """The terms are sorted, so that an updated index has the bytes of a fresh one."""
    old, rows = Counts([], sparse.csc_array((0, 0), dtype=np.int32)), np.full(len(index.passages), -1)
    if earlier is not None and (earlier[1] / f"{COUNTS}.npy").exists():
        stored, data = earlier[0].passages, earlier[1]
        terms = read_json(data / "terms.json")
        parts = tuple(arrays.load(data / f"{name}.npy") for name in (COUNTS, "indices", "indptr"))
        old = Counts(terms, sparse.csc_array(parts, shape=(len(stored), len(terms))))
        places = {content: row for row, (content, _) in enumerate(stored.lines())}
        rows = np.array([places.get(content, -1) for content, _ in index.passages.lines()])
    new = np.flatnonzero(rows < 0)
    shard = tokenise(map(index.passages.__getitem__, new.tolist()))
    terms = sorted({*old.terms, *shard.terms})
    ids = {term: id_ for id_, term in enumerate(terms)}

    def columns(names: list[str], used: Array) -> Array:
        return np.array([ids[name] for name in names], dtype=np.int32)[used]

    kept = old.matrix.tocsr()
    kept = sparse.csr_array((kept.data, columns(old.terms, kept.indices), kept.indptr), (kept.shape[0], len(terms)))
    ones = np.ones(len(shard.ids), dtype=np.int32)
    added = sparse.csr_array((ones, columns(shard.terms, shard.ids), shard.offsets), (len(new), len(terms)))
    added.sum_duplicates()
    rows[new] = kept.shape[0] + np.arange(len(new))
    matrix = sparse.vstack([kept, added], format="csr")[rows].tocsc()
    is_used = np.diff(matrix.indptr) > 0
    return Counts(list(compress(terms, is_used)), matrix[:, is_used])
