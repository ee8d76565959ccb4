"""Runs a BERT in int8 while it is only read, as cross-encoders and embedders are. Texts are not padded."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention
from transformers import BertForSequenceClassification, BertModel, RobertaModel
from transformers.modeling_outputs import BaseModelOutputWithPooling

from imrag.models.batching import in_halves, in_runs
from imrag.models.cpu.int8 import Int8Linear, quantised
from imrag.models.hardware import Hardware
from imrag.models.lora import merged_weight

# This many tokens go through the layers together, so that their activations stay in the cache.
_TOKENS = 1024


class _Layer:
    def __init__(self, layer: Any) -> None:
        self._layer, attention = layer, layer.attention.self
        self._heads = attention.num_attention_heads
        self._query, self._keys_and_values = _int8(attention.query), _int8(attention.key, attention.value)
        self._out = _int8(layer.attention.output.dense)
        self._up, self._down = _int8(layer.intermediate.dense), _int8(layer.output.dense)

    def __call__(self, hidden: Tensor, lengths: list[int], first_only: bool) -> Tensor:
        layer, whole = self._layer, self._keys_and_values(hidden).chunk(2, dim=-1)
        keys, values = (self._by_text(part, lengths) for part in whole)
        if first_only:
            hidden, lengths = torch.stack([text[0] for text in hidden.split(lengths)]), [1] * len(lengths)
        texts = zip(self._by_text(self._query(hidden), lengths), keys, values, strict=True)
        attended = torch.cat([scaled_dot_product_attention(*text)[0].transpose(0, 1).flatten(1) for text in texts])
        hidden = layer.attention.output.LayerNorm(self._out(attended).add_(hidden))
        inner = layer.intermediate.intermediate_act_fn(self._up(hidden))
        return torch.as_tensor(layer.output.LayerNorm(self._down(inner).add_(hidden)))

    def _by_text(self, states: Tensor, lengths: list[int]) -> list[Tensor]:
        return [text.unflatten(-1, (self._heads, -1)).transpose(0, 1)[None] for text in states.split(lengths)]


class _Int8Encoder(nn.Module):
    embeddings: Any
    encoder: Any
    pooler: Any
    first_only = False
    """A classifier reads the first token alone, so its last layer is not computed for the others."""
    _quantised: tuple[int, list[_Layer]] | None = None

    def forward(
        self, input_ids: Any = None, attention_mask: Any = None, token_type_ids: Any = None, **more: Any
    ) -> Any:
        if torch.is_grad_enabled() or input_ids is None or attention_mask is None:
            self._quantised = None
            return super().forward(input_ids, attention_mask, token_type_ids, **more)
        # Loading weights raises their version.
        version = sum(weight._version for weight in self.parameters())
        if self._quantised is None or self._quantised[0] != version:
            self._quantised = version, [_Layer(layer) for layer in self.encoder.layer]
        padded, real = self.embeddings(input_ids, token_type_ids), attention_mask.bool()
        texts = in_halves(partial(self._read, self._quantised[1]), list(padded[real].split(real.sum(1).tolist())))
        padded[(slice(None), 0) if self.first_only else real] = torch.cat(texts)
        pooled = None if self.pooler is None else self.pooler(padded)
        return BaseModelOutputWithPooling(last_hidden_state=padded, pooler_output=pooled)

    def _read(self, layers: list[_Layer], texts: list[Tensor]) -> list[Tensor]:
        read: list[Tensor] = []
        for some in in_runs(texts, _TOKENS):
            hidden, lengths = torch.cat(list(some)), list(map(len, some))
            for layer in layers:
                hidden = layer(hidden, lengths, self.first_only and layer is layers[-1])
            read += hidden.split(1 if self.first_only else lengths)
        return read


class Int8Bert(_Int8Encoder, BertModel): ...


class Int8Roberta(_Int8Encoder, RobertaModel): ...


def quantise_roberta(model: Any, hardware: Hardware) -> None:
    """It is asked for by name, since the answer check was calibrated on RoBERTa's scores in fp32."""
    if type(model.base_model) is RobertaModel and hardware.quantises(model.config.hidden_size):
        model.base_model.__class__ = Int8Roberta


def quantise(model: nn.Module, hardware: Hardware) -> None:
    """Swaps the class in place, where that is faster. Weights and their names stay as they are."""
    classifiers = [module.bert for module in model.modules() if type(module) is BertForSequenceClassification]
    for module in model.modules():
        if type(module) is BertModel and hardware.quantises(module.config.hidden_size):
            module.__class__ = Int8Bert
            vars(module)["first_only"] = module in classifiers


def is_quantised(model: nn.Module) -> bool:
    return any(isinstance(module, _Int8Encoder) for module in model.modules())


def _int8(*layers: Any) -> Int8Linear:
    return Int8Linear(
        quantised(torch.cat(list(map(merged_weight, layers)))), torch.cat([layer.bias for layer in layers])
    )
