"""Scores pairs of texts with a frozen cross-encoder."""

from collections.abc import Sequence

from imrag.models.cross_encoder import Pair
from imrag.models.identity import identity
from imrag.models.pool import Models
from imrag.runtime.files import digest
from imrag.runtime.memo import cached


class PairScorer:
    def __init__(self, models: Models, model: str, max_tokens: int) -> None:
        self._encoder = models.cross_encoder(model, max_tokens)
        name = digest([identity(model), max_tokens, *models.hardware.cache_key])
        self._cache = models.cache / "scores" / f"{name}.sqlite"

    def __call__(self, pairs: Sequence[Pair]) -> list[float]:
        return cached(self._cache, pairs, self._predict)

    def _predict(self, pairs: list[Pair]) -> list[float]:
        return [float(logits[0]) for logits in self._encoder.logits(pairs, batch_size=16)]
