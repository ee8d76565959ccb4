"""HyDE (Gao et al., 2023): search with a passage that a language model imagines as the answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from imrag.index.arrays import Array
from imrag.models.generator import TextGenerator
from imrag.models.prompts import Request, Show
from imrag.retrieval.dense import Dense


@dataclass(kw_only=True)
class HyDE(Dense):
    """Averages the query's vector with that of a passage that the `writer` imagines."""

    writer: TextGenerator

    def _vectors(self, queries: Sequence[str]) -> Array:
        vectors = super()._vectors(queries)
        texts = self.writer.generate_cached([Request(partial(_prompt, query)) for query in queries])
        if rows := [row for row, text in enumerate(texts) if text]:
            sums = vectors[rows] + self._encoder.texts([texts[row] for row in rows])
            vectors[rows] = sums / np.linalg.norm(sums, axis=1, keepdims=True)
        return vectors


def _prompt(query: str, _: Show) -> str:
    return f"Write a passage from an encyclopedia that answers this question: {query}"
