"""Reads long prompts through an adapter at nearly the cost of its base alone.

Adding the adapter to a copy of the weights is one pass over them; adding its output is several over every token's.
The base itself never changes, since other roles share it.
"""

from typing import Any

import torch
from peft.tuners.lora import Linear
from torch import Tensor, nn

from imrag.models.cpu.kernels import OneDNNLinear, product

_ENOUGH_TOKENS = 512


class MergingLinear(Linear):
    def forward(self, x: Tensor, *args: Any, **kwargs: Any) -> Any:
        base, name = self.base_layer, self.active_adapters[0]
        assert isinstance(base, OneDNNLinear)
        reads = not torch.is_grad_enabled() and x.shape[:-1].numel() >= _ENOUGH_TOKENS
        if not (reads and base.takes(x)) or self.disable_adapters:
            return super().forward(x, *args, **kwargs)
        down, up = self.get_parameter(f"lora_A.{name}.weight"), self.get_parameter(f"lora_B.{name}.weight")
        return product(x, torch.addmm(base.weight, up, down, alpha=self.scaling[name]), base.bias)


def merge_adapters(model: nn.Module) -> None:
    """Works in place, on the layers that have our CPU kernels."""
    for module in model.modules():
        if type(module) is Linear and isinstance(module.base_layer, OneDNNLinear):
            module.__class__ = MergingLinear
