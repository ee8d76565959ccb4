"""Multiplies by frozen weights in int8, on oneDNN.

Each token's activations have a scale of their own and the sums are integers, so a token's result does not depend on
what shares its batch.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

# Without VNNI, two products are added in 16 bits, which 8-bit weights would overflow. With 7 bits on every
# processor, all give the same sums.
_LARGEST_WEIGHT = 63
_LARGEST_ACTIVATION, _ZERO_POINT = 127, 128


class Int8Linear(nn.Module):
    """Stands for one linear layer, or for several that take the same input and whose outputs are joined."""

    def __init__(self, weights: Sequence[Tensor], bias: Tensor | None = None) -> None:
        super().__init__()
        weight = torch.cat([part.detach().float() for part in weights])
        self._scales = _largest(weight)[:, 0] / _LARGEST_WEIGHT
        quantised = weight.div_(self._scales[:, None]).round_().to(torch.int8)
        self._packed = torch.ops.onednn.qlinear_prepack(quantised, None)
        self._zeros = torch.zeros(len(weight), dtype=torch.long)
        self._bias = None if bias is None else bias.detach().float().clone()

    def forward(self, inputs: Tensor) -> Tensor:
        rows = inputs.reshape(-1, inputs.shape[-1])
        scales = _largest(rows) / _LARGEST_ACTIVATION
        # The cast rounds down, so a half is added first.
        quantised = (rows / scales).add_(_ZERO_POINT + 0.5).to(torch.uint8)
        weight = (self._packed, self._scales, self._zeros)
        outputs: Tensor = torch.ops.onednn.qlinear_pointwise(
            quantised, 1.0, _ZERO_POINT, *weight, None, 1.0, 0, torch.float32, "none", [], ""
        )
        outputs.mul_(scales)
        return (outputs if self._bias is None else outputs.add_(self._bias)).view(*inputs.shape[:-1], -1)


def _largest(rows: Tensor) -> Tensor:
    return torch.maximum(rows.amax(-1, keepdim=True), -rows.amin(-1, keepdim=True)).clamp_(min=1e-12)
