"""A batch of prompts, read once and then extended a token at a time through the key-value cache."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from imrag.errors import ModelError
from imrag.models.language_model import Ids, LanguageModel, positions


class Stream:
    """The model's state for the rows that are still being written."""

    def __init__(self, model: LanguageModel, prompts: Sequence[Ids]) -> None:
        self.model = model
        self.cache: Any = None
        if model.encoder_decoder:
            self.states, self.mask = model.encode(prompts)
            self.ids = torch.full((len(prompts), 1), model.decoder_start, device=model.device)
        else:
            self.ids, self.mask = model.pad(prompts, left=True)

    def step(self) -> tuple[Tensor, Tensor]:
        inputs: dict[str, Any]
        if self.model.encoder_decoder:
            inputs = {"encoder_outputs": (self.states,), "decoder_input_ids": self.ids}
        else:
            new = positions(self.mask)[:, -self.ids.shape[1] :]
            inputs = {"input_ids": self.ids, "position_ids": new, "logits_to_keep": 1}
        logits, values, self.cache = self.model.forward(
            **inputs, attention_mask=self.mask, cache=self.cache, use_cache=True
        )
        return self.checked(logits[:, -1]), values[:, -1]

    def checked(self, logits: Tensor) -> Tensor:
        # A row's maximum is NaN if any of its logits is.
        if not logits.amax(-1).isfinite().all():
            raise ModelError(f"{self.model.name} gives NaN logits; its weights may be damaged")
        return logits

    def advance(self, rows: Tensor, tokens: Tensor) -> None:
        """Go on with these rows, which may repeat, each extended by its token."""
        if not torch.equal(rows, torch.arange(len(self.mask), device=rows.device)):
            self.cache.reorder_cache(rows)
            self.mask = self.mask[rows]
            if self.model.encoder_decoder:
                self.states = self.states[rows]
        self.ids = tokens[:, None]
        if not self.model.encoder_decoder:
            self.mask = torch.cat([self.mask, torch.ones_like(self.ids)], dim=1)
