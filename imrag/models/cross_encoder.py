"""A model that scores pairs of texts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from imrag.models.batching import map_by_length

Pair = tuple[str, str]


@dataclass(frozen=True)
class CrossEncoder:
    """A sequence classifier is run directly, since importing `sentence-transformers` takes longer than a question."""

    model: Any
    tokenizer: Any
    max_tokens: int

    @property
    def classes(self) -> list[str]:
        return [name.lower() for _, name in sorted(self.model.config.id2label.items())]

    @torch.no_grad()
    def logits(self, pairs: Sequence[Pair], batch_size: int) -> list[Tensor]:
        return map_by_length(self._logits, pairs, ["".join(pair) for pair in pairs], batch_size)

    def _logits(self, pairs: list[Pair]) -> list[Tensor]:
        batch = self.tokenizer(pairs, padding=True, truncation=True, max_length=self.max_tokens, return_tensors="pt")
        return list(self.model(**batch.to(self.model.device)).logits)


@dataclass(frozen=True)
class GenerativeCrossEncoder(CrossEncoder):
    """`sentence-transformers` knows how to read any other reranker, such as a language model."""

    pipeline: Any

    @property
    def classes(self) -> list[str]:
        return [str(number) for number in range(self.pipeline.num_labels)]

    def _logits(self, pairs: list[Pair]) -> list[Tensor]:
        scores = self.pipeline.predict(pairs, activation_fn=torch.nn.Identity(), show_progress_bar=False)
        return list(torch.as_tensor(scores).view(len(pairs), -1))
