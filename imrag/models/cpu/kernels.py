"""Faster kernels for the same fp32 arithmetic on processors with AVX-512.

Torch sends fp32 matrix products to MKL, which leaves much of an AMD processor idle. It also ships oneDNN, which does
not. The choice depends on the processor alone, never on a timing, so that a resumed run repeats exactly.
"""

import os
from typing import Any

import torch
from torch import Tensor, nn
from transformers.activations import NewGELUActivation

# For so few weights, setting up a kernel costs more than the product.
_TINY = 2048


def product(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Any:
    return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")


def attention(queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor) -> Tensor:
    """Attends within one text, a head at a time. Its scores are not scaled, and it has no gradient."""
    heads = zip(queries.contiguous(), keys.contiguous(), values.mT.contiguous(), bias, strict=True)
    return torch.stack([product(product(q, k).add_(b).softmax(-1), v) for q, k, v, b in heads])


class _Product(torch.autograd.Function):
    """oneDNN's operator has no gradient of its own."""

    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Any:
        # A frozen layer needs no copy of its inputs.
        ctx.save_for_backward(inputs if weight.requires_grad else None, weight)
        return product(inputs, weight, bias)

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> Any:
        inputs, weight = ctx.saved_tensors
        of_inputs, of_weight, of_bias = ctx.needs_input_grad
        rows = grads[0].reshape(-1, weight.shape[0])
        return (
            product(grads[0], weight.t()) if of_inputs else None,
            product(rows.t(), inputs.reshape(-1, weight.shape[1]).t()) if of_weight else None,
            rows.sum(0) if of_bias else None,
        )


class OneDNNLinear(nn.Linear):
    def takes(self, input: Tensor) -> bool:
        plain_fp32 = input.is_cpu and input.dtype == self.weight.dtype == torch.float32
        return plain_fp32 and input.numel() > 0 and not torch.is_autocast_enabled("cpu")

    def forward(self, input: Tensor) -> Any:
        if self.takes(input):
            return _Product.apply(input, self.weight, self.bias)  # type: ignore[no-untyped-call]
        return super().forward(input)


def available() -> bool:
    # With AVX2 alone the two libraries are level.
    return torch.backends.cpu.get_cpu_capability() == "AVX512" and hasattr(torch.ops.mkldnn, "_linear_pointwise")


def speed_up(model: nn.Module) -> None:
    """Swap the kernels in place. Weights and their names stay as they are."""
    if not available():
        return
    # oneDNN keeps a kernel for each of the last 1,024 shapes. Ours rarely recur, and would hold on to gigabytes.
    for name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(name, "32")
    for module in list(model.modules()):
        if type(module) is nn.Linear and module.weight.numel() > _TINY:
            module.__class__ = OneDNNLinear
        for name, child in module.named_children():
            if isinstance(child, NewGELUActivation):
                # The same formula in one pass over memory, not eight.
                setattr(module, name, nn.GELU(approximate="tanh"))
