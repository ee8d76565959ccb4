"""Multiplies by frozen weights in int8, on oneDNN.

Each token's activations have a scale of their own and the sums are integers, so a token's result does not depend on
what shares its batch.
"""

import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from imrag.errors import DamagedError, ModelError
from imrag.models.lora import merged_weight
from imrag.models.weights import read_weights, write_weights

# Without VNNI, two products are added in 16 bits, which 8-bit weights would overflow. With 7 bits on every
# processor, all give the same sums.
_LARGEST_WEIGHT = 63
# A quantised row of activations ends with its scale and its least value, as two floats.
_TRAILER = 8


def quantised(weight: Tensor) -> dict[str, Tensor]:
    weight = weight.detach().float()
    scales = torch.maximum(weight.amax(1), -weight.amin(1)).clamp_(min=1e-12) / _LARGEST_WEIGHT
    # The next layer's rounding would turn a NaN into a number.
    if not scales.isfinite().all():
        raise ModelError("a model has weights that are NaN or infinite; they may be damaged")
    steps = (weight / scales[:, None]).round_()
    # Zeros meet the trailer, so that the rows need not be copied without it.
    padded = nn.functional.pad(steps.to(torch.int8), (0, _TRAILER))
    return {"steps": padded, "scales": scales, "sums": steps.sum(1) * scales}


class Int8Linear:
    def __init__(self, weight: dict[str, Tensor], bias: Tensor | None = None) -> None:
        # The copies let go of a mapped file.
        scales, self._sums = weight["scales"].clone(), weight["sums"].clone()
        self._weight = torch.ops.onednn.qlinear_prepack(weight["steps"], None), scales, torch.zeros(1, dtype=torch.long)
        self._bias = None if bias is None else bias.detach().float().clone()

    def __call__(self, inputs: Tensor) -> Tensor:
        # FBGEMM finds each row's range and rounds it in one call, six times as fast as torch's own operators.
        rows = torch.ops.quantized.embedding_bag_byte_prepack(inputs.reshape(-1, inputs.shape[-1]).float())
        scales, least = rows[:, -_TRAILER:].reshape(-1).clone().view(torch.float32).view(-1, 2, 1).unbind(1)
        outputs: Tensor = torch.ops.onednn.qlinear_pointwise(
            rows, 1.0, 0, *self._weight, None, 1.0, 0, torch.float32, "none", [], ""
        )
        outputs.mul_(scales).addcmul_(least, self._sums)
        return (outputs if self._bias is None else outputs.add_(self._bias)).view(*inputs.shape[:-1], -1)


class Int8Layers:
    """Applies a model's linear layers in int8. Each is quantised when first used, with the active adapter merged in.

    A model that is as its checkpoint has it keeps them in `folder`, and later runs read few of its fp32 weights.
    """

    def __init__(self, model: nn.Module, folder: Path | None = None) -> None:
        self._names = {layer: name.removeprefix("base_model.model.") for name, layer in model.named_modules()}
        self._folder, self._lock = folder, threading.Lock()
        self._layers: dict[nn.Module, Int8Linear] = {}
        self._merged: dict[nn.Module, Tensor] = {}

    def __call__(self, layer: Any, inputs: Tensor) -> Tensor:
        if layer not in self._layers:
            with self._lock:
                if layer not in self._layers:
                    self._layers[layer] = Int8Linear(self._quantised(layer), layer.bias)
        return self._layers[layer](inputs)

    def weight(self, layer: Any) -> Tensor:
        """Returns a layer's weight in fp32."""
        if layer not in self._merged:
            self._merged[layer] = layer.weight if self._folder else merged_weight(layer)
        return self._merged[layer]

    def _quantised(self, layer: Any) -> dict[str, Tensor]:
        if self._folder is None:
            return quantised(merged_weight(layer))
        path = self._folder / f"{self._names[layer]}.safetensors"
        with suppress(DamagedError):
            return read_weights(path)
        weight = quantised(layer.weight)
        # A full or read-only disk costs the next run some time, and no more.
        with suppress(OSError):
            write_weights(path, weight)
        return weight
