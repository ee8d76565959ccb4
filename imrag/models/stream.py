"""Reads a batch of prompts once, and then extends them a token at a time through the key-value cache."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import DynamicCache

from imrag.errors import ModelError
from imrag.models.cpu import t5
from imrag.models.language_model import Ids, LanguageModel, positions
from imrag.models.packing import can_pack

PrefixCache = dict[Ids, Tensor]
"""The keys and values of texts that later prompts go on from, as [token, layer, key or value, head, width]."""


def open_stream(
    model: LanguageModel, prompts: Sequence[Ids], *, sampling: bool = False, prefixes: PrefixCache | None = None
) -> "Stream":
    if model.uses_fast_t5:
        return T5Stream(model, prompts, sampling=sampling)
    return ModuleStream(model, prompts, sampling=sampling, prefixes=prefixes)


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

    def __init__(
        self,
        model: LanguageModel,
        prompts: Sequence[Ids],
        *,
        sampling: bool = False,
        prefixes: PrefixCache | None = None,
    ) -> None:
        self.model, self._sampling = model, sampling
        # A prefix leaves a gap in the mask, which only full attention allows.
        self._prefixes = prefixes if can_pack(model.module.config) and not model.encoder_decoder else None
        self.cache: Any = None
        if model.encoder_decoder:
            self.states, self.mask = model.encode(prompts)
            self.ids = torch.full((len(prompts), 1), model.decoder_start, device=model.device)
        else:
            self._begin(prompts, self._prefixes or {})

    def _begin(self, prompts: Sequence[Ids], prefixes: PrefixCache) -> None:
        known = [max((p for p in prefixes if ids[:-1][: len(p)] == p), key=len, default=()) for ids in prompts]
        rests = [ids[len(prefix) :] for ids, prefix in zip(prompts, known, strict=True)]
        self.ids, self.mask = self.model.pad(rests, left=True)
        if any(known):
            nothing = prefixes[max(known, key=len)][:0]
            rows = [prefixes.get(prefix, nothing) for prefix in known]
            layers = pad_sequence(rows, batch_first=True, padding_side="left").permute(2, 3, 0, 4, 1, 5)
            self.cache = DynamicCache([tuple(layer) for layer in layers])
            self.mask = torch.cat([self.model.pad(known, left=True)[1], self.mask], dim=1)

    def remember(self, row: int, ids: Ids) -> None:
        """Keeps what a row has read, which is `ids`."""
        if self._prefixes is not None and ids not in self._prefixes:
            layers = [torch.stack([layer.keys[row], layer.values[row]]) for layer in self.cache.layers]
            self._prefixes[ids] = torch.stack(layers).permute(3, 0, 1, 2, 4)[self.mask[row].bool()]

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
    """Sampling runs in the precision that will score it, and greedy decoding in int8."""

    def __init__(self, model: LanguageModel, prompts: Sequence[Ids], *, sampling: bool = False) -> None:
        model.activate()
        self.model, self.ids = model, torch.full((len(prompts), 1), model.decoder_start)
        int8 = None if sampling else model.int8_layers()
        states, self._int8 = t5.encode(model.module.encoder, prompts, int8), model.for_decoder(int8)
        self._decoder = t5.Decoder(model.module, states, torch.arange(len(prompts)), self._int8)

    def step(self) -> tuple[Tensor, Tensor]:
        logits, values = self.model.heads(self._decoder.read(self.ids)[:, 0], self._int8)
        return self.checked(logits), values

    def advance(self, rows: Tensor, tokens: Tensor) -> None:
        self._decoder.keep(rows)
        self.ids = tokens[:, None]

    def extend(self, rows: Tensor, tokens: Tensor) -> Tensor:
        """Samples share a row for as long as they have written the same tokens."""
        distinct, places = torch.stack([rows, tokens]).unique(dim=1, return_inverse=True)
        self.advance(*distinct)
        return torch.as_tensor(places)
