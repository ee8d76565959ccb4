"""Reads a batch of prompts once, and then extends them a token at a time through the key-value cache."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from imrag.errors import ModelError
from imrag.models.cpu import t5
from imrag.models.language_model import Ids, LanguageModel, positions


def open_stream(model: LanguageModel, prompts: Sequence[Ids], *, sampling: bool = False) -> "Stream":
    return (T5Stream if model.uses_fast_t5 else ModuleStream)(model, prompts, sampling=sampling)


class Stream(ABC):
    model: LanguageModel
    ids: Tensor

    @abstractmethod
    def step(self) -> tuple[Tensor, Tensor]:
        """Returns each row's logits for its next token, and its value."""

    @abstractmethod
    def advance(self, rows: Tensor, tokens: Tensor) -> None:
        """Goes on with these rows, which may repeat, each extended by its token."""

    @abstractmethod
    def extend(self, rows: Tensor, tokens: Tensor) -> Tensor:
        """Advances in whatever order of rows is cheapest, and returns where these rows then stand."""

    def checked(self, logits: Tensor) -> Tensor:
        # A row's maximum is NaN if any of its logits is.
        if not logits.amax(-1).isfinite().all():
            raise ModelError(f"{self.model.name} gives NaN logits; its weights may be damaged")
        return logits


class ModuleStream(Stream):
    """Runs any model through its own `forward`."""

    def __init__(self, model: LanguageModel, prompts: Sequence[Ids], *, sampling: bool = False) -> None:
        self.model, self._sampling = model, sampling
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
        # For a single token, casting a CPU's fp32 weights to bf16 would cost more than it saves.
        training = self._sampling and self.ids.shape[1] > 1
        logits, values, self.cache = self.model.forward(
            **inputs, attention_mask=self.mask, cache=self.cache, use_cache=True, training=training
        )
        return self.checked(logits[:, -1]), values[:, -1]

    def advance(self, rows: Tensor, tokens: Tensor) -> None:
        if not torch.equal(rows, torch.arange(len(self.mask), device=rows.device)):
            self.cache.reorder_cache(rows)
            self.mask = self.mask[rows]
            if self.model.encoder_decoder:
                self.states = self.states[rows]
        self.ids = tokens[:, None]
        if not self.model.encoder_decoder:
            self.mask = torch.cat([self.mask, torch.ones_like(self.ids)], dim=1)

    def extend(self, rows: Tensor, tokens: Tensor) -> Tensor:
        """Dropping a row copies the whole cache, so finished ones idle until half are."""
        size = len(self.mask)
        if len(rows.unique()) == len(rows) > size / 2:
            self.advance(torch.arange(size, device=rows.device), tokens.new_zeros(size).scatter(0, rows, tokens))
            return rows
        self.advance(rows, tokens)
        return torch.arange(len(rows), device=rows.device)


class T5Stream(Stream):
    """Sampling reads the prompts in the precision that will score them. Greedy decoding reads them in int8."""

    def __init__(self, model: LanguageModel, prompts: Sequence[Ids], *, sampling: bool = False) -> None:
        model.activate()
        self.model, self.ids = model, torch.full((len(prompts), 1), model.decoder_start)
        states = t5.encode(model.module.encoder, prompts, None if sampling else model.int8_projections())
        self._decoder = t5.Decoder(model.module, states, torch.arange(len(prompts)))

    def step(self) -> tuple[Tensor, Tensor]:
        logits, values = self.model.heads(self._decoder.read(self.ids)[:, 0])
        return self.checked(logits), values

    def advance(self, rows: Tensor, tokens: Tensor) -> None:
        self._decoder.keep(rows)
        self.ids = tokens[:, None]

    def extend(self, rows: Tensor, tokens: Tensor) -> Tensor:
        """Samples share a row for as long as they have written the same tokens."""
        distinct, places = torch.stack([rows, tokens]).unique(dim=1, return_inverse=True)
        self.advance(*distinct)
        return torch.as_tensor(places)
