"""Runs a T5's own layers on a CPU with less work than its `forward` does, for the same function.

Prompts are laid end to end, so none is padded. The decoder attends to the encoder's states themselves: the key
projection moves onto the query and the value projection onto the result, as in DeepSeek-V2's latent attention. An
action is much shorter than its prompt, so that is less arithmetic, and a prompt's samples share one copy of its states
in place of a key and a value for each layer of each.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import gelu, scaled_dot_product_attention
from transformers.activations import NewGELUActivation

from imrag.models.batching import in_runs
from imrag.models.cpu import kernels
from imrag.models.cpu.int8 import Int8Layers
from imrag.models.hardware import in_fp32
from imrag.models.lora import merged_weight

Project = Callable[[Any, Tensor], Tensor]
"""Applies a linear layer."""

# Without gradients, this many tokens go through the layers together, so that their activations stay in the cache.
_TOKENS = 768
# From this length, oneDNN's products save more than a loop over the heads costs.
_LONG = 240


def _call(layer: Any, inputs: Tensor) -> Any:
    return layer(inputs)


def encode(encoder: Any, prompts: Sequence[Sequence[int]], int8: Int8Layers | None = None) -> list[Tensor]:
    """Returns each prompt's states."""
    longest, project = max(map(len, prompts)), int8 or _call
    bias = encoder.block[0].layer[0].SelfAttention.compute_bias(longest, longest).contiguous()
    states: list[Tensor] = []
    for some in [prompts] if torch.is_grad_enabled() else in_runs(prompts, _TOKENS):
        lengths = list(map(len, some))
        biases = [bias[..., :length, :length].contiguous() for length in lengths]
        hidden = encoder.embed_tokens(torch.tensor([id_ for prompt in some for id_ in prompt]))
        for block in encoder.block:
            attention = block.layer[0].SelfAttention
            normed = _norm(block.layer[0].layer_norm, hidden)
            projected = [project(layer, normed) for layer in (attention.q, attention.k, attention.v)]
            heads = [[_heads(part[None], attention) for part in whole.split(lengths)] for whole in projected]
            attended = torch.cat([_attend(*each)[0] for each in zip(*heads, biases, strict=True)])
            hidden = hidden + project(attention.o, attended)
            hidden = _feed_forward(block.layer[-1], hidden, project)
        states += _norm(encoder.final_layer_norm, hidden).split(lengths)
    return states


class Decoder:
    """Each row is an action for one of the prompts, and a prompt's rows stand together."""

    def __init__(self, module: Any, states: Sequence[Tensor], owners: Tensor, int8: Int8Layers | None = None) -> None:
        self._stack, self._states, self._owners = module.decoder, states, owners
        self._scale = module.config.d_model**-0.5 if module.config.scale_decoder_outputs else 1.0
        crossing = [block.layer[1].EncDecAttention for block in self._stack.block]
        self._project: Project = int8 or _call
        weight = int8.weight if int8 else merged_weight
        # In fp32 a product's last bit depends on the number of rows, and rounding to int8 would magnify that bit.
        self._exact = torch.float64 if int8 else torch.float32
        self._moved = [[weight(layer).unflatten(0, (a.n_heads, -1)) for layer in (a.k, a.v)] for a in crossing]
        self._cache: list[tuple[Tensor, Tensor]] = []

    def keep(self, rows: Tensor) -> None:
        """Goes on with these rows, which may repeat."""
        if not torch.equal(rows, torch.arange(len(self._owners))):
            self._owners, self._cache = self._owners[rows], [(k[rows], v[rows]) for k, v in self._cache]

    def read(self, ids: Tensor) -> Tensor:
        """Extends each row by its ids, and returns what the output head takes for each of them."""
        past, new = self._cache[0][0].shape[2] if self._cache else 0, ids.shape[1]
        bias = self._stack.block[0].layer[0].SelfAttention.compute_bias(new, past + new, past_seen_tokens=past)
        bias = bias + torch.full((new, past + new), -torch.inf).triu(past + 1)
        hidden, cache, project = self._stack.embed_tokens(ids), [], self._project
        for number, block in enumerate(self._stack.block):
            own, cross = block.layer[0].SelfAttention, block.layer[1].EncDecAttention
            normed = _norm(block.layer[0].layer_norm, hidden)
            q, k, v = (_heads(project(layer, normed), own) for layer in (own.q, own.k, own.v))
            if past:
                k, v = (torch.cat(pair, dim=2) for pair in zip(self._cache[number], (k, v), strict=True))
            cache.append((k, v))
            hidden = hidden + project(own.o, _attend(q, k, v, bias))
            queries = project(cross.q, _norm(block.layer[1].layer_norm, hidden)).unflatten(-1, (cross.n_heads, -1))
            hidden = hidden + project(cross.o, self._cross_attend(queries, *self._moved[number]))
            hidden = _feed_forward(block.layer[-1], hidden, project)
        self._cache = cache
        return _norm(self._stack.final_layer_norm, hidden) * self._scale

    @in_fp32
    def _cross_attend(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        wide = self._product("rthk,hkd->rthd", queries, keys).contiguous()
        prompts, counts = (part.tolist() for part in self._owners.unique_consecutive(return_counts=True))
        attended = []
        for prompt, rows in zip(prompts, wide.split(counts), strict=True):
            states = self._states[prompt][None, None]
            flat = scaled_dot_product_attention(rows.view(1, 1, -1, rows.shape[-1]), states, states, scale=1.0)
            attended.append(flat.reshape(rows.shape))
        return self._product("rthd,hkd->rthk", torch.cat(attended), values).flatten(2)

    def _product(self, formula: str, states: Tensor, weight: Tensor) -> Tensor:
        return torch.einsum(formula, states.to(self._exact), weight.to(self._exact)).float()


def _heads(states: Tensor, attention: Any) -> Tensor:
    return torch.unflatten(states.float(), -1, (attention.n_heads, -1)).transpose(1, 2)


# Attention stays in fp32: T5 does not scale its scores, and oneDNN would build a bf16 kernel for each prompt's length.
@in_fp32
def _attend(queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor) -> Tensor:
    if queries.shape[2] >= _LONG and len(queries) == 1 and kernels.available() and not torch.is_grad_enabled():
        attended = kernels.attention(queries[0], keys[0], values[0], bias[0])[None]
    else:
        attended = scaled_dot_product_attention(queries, keys, values, bias, scale=1.0)
    return attended.transpose(1, 2).flatten(2)


def _norm(norm: Any, hidden: Tensor) -> Tensor:
    squares = torch.linalg.vector_norm(hidden, dim=-1, keepdim=True).square()
    normed: Tensor = (hidden * (squares / hidden.shape[-1] + norm.variance_epsilon).rsqrt()).mul_(norm.weight)
    return normed


def _feed_forward(layer: Any, hidden: Tensor, project: Project) -> Tensor:
    dense, normed = layer.DenseReluDense, _norm(layer.layer_norm, hidden)
    is_gated = hasattr(dense, "wi_0")
    first = project(dense.wi_0 if is_gated else dense.wi, normed)
    if isinstance(dense.act, NewGELUActivation):
        # The exact GELU is three times as fast as its approximation, and they differ by far less than int8 rounds.
        inner = gelu(first, approximate="tanh") if project is _call else torch.ops.aten.gelu_(first)
    else:
        inner = dense.act(first)
    return hidden + project(dense.wo, project(dense.wi_1, normed).mul_(inner) if is_gated else inner)
