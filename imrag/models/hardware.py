"""Chooses where models run, and in what precision."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Literal

import torch

from imrag.errors import ConfigError

Precision = Literal["auto", "float32", "bfloat16"]

_LARGE_MODEL = 10**9


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    dtype: torch.dtype
    """Arithmetic and frozen weights use it. Trained weights stay fp32, since bf16 would round small steps away."""
    gradient_checkpointing: bool | Literal["auto"]
    fsdp: bool

    def autocast(self) -> AbstractContextManager[Any]:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.dtype == torch.bfloat16)

    def checkpoints(self, parameters: int) -> bool:
        """Says whether a model of this size trades a second forward pass for the memory of its activations."""
        return parameters >= _LARGE_MODEL if self.gradient_checkpointing == "auto" else self.gradient_checkpointing


def choose_device(device: str) -> torch.device:
    present = ["cuda", "cpu"] if torch.cuda.is_available() else ["cpu"]
    if device not in ("auto", *present):
        raise ConfigError(f"device={device}: this machine offers auto, {', '.join(present)}")
    return torch.device(present[0] if device == "auto" else device)


def choose_dtype(precision: Precision, device: torch.device) -> torch.dtype:
    if precision != "auto":
        return torch.bfloat16 if precision == "bfloat16" else torch.float32
    # On a CPU, or on a GPU that only emulates it, bf16 can be hundreds of times slower than fp32.
    native = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.bfloat16 if native else torch.float32
