"""Scores pairs of texts with a frozen cross-encoder."""

from collections.abc import Sequence

import torch

from imrag.models.identity import identity
from imrag.models.pool import Models
from imrag.runtime.files import digest
from imrag.runtime.memo import cached

Pair = tuple[str, str]


class PairScorer:
    def __init__(self, models: Models, model: str, max_tokens: int) -> None:
        self._encoder = models.cross_encoder(model, max_tokens)
        self._cache = models.cache / "scores" / f"{digest([identity(model), max_tokens])}.sqlite"

    def __call__(self, pairs: Sequence[Pair]) -> list[float]:
        return cached(self._cache, pairs, self._predict)

    def _predict(self, pairs: list[Pair]) -> list[float]:
        logits = self._encoder.predict(pairs, batch_size=16, activation_fn=torch.nn.Identity(), show_progress_bar=False)
        return [float(logit) for logit in logits]
