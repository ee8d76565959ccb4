"""Chooses where models run, and in what precision. The choice depends on the device alone, never on a timing."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Literal, TypeVar, cast

import torch

from imrag.errors import ConfigError
from imrag.runtime import ranks

Precision = Literal["auto", "fp32"] | None
"""A run that names no precision has None, under which `dtype` alone decides."""
DType = Literal["auto", "float32", "bfloat16"]

Function = TypeVar("Function", bound=Callable[..., Any])

_LARGE_MODEL = 10**9
SMALLEST_INT8_WIDTH = 256
"""In a narrower model, quantising the activations costs more than the product saves."""


def has_int8() -> bool:
    has_kernels = torch.backends.mkldnn.is_available() and hasattr(torch.ops.quantized, "embedding_bag_byte_prepack")
    return has_kernels and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")


@dataclass(frozen=True, kw_only=True)
class Hardware:
    device: torch.device
    dtype: torch.dtype
    """Arithmetic and frozen weights use it. Trained weights stay fp32, since bf16 would round small steps away."""
    tuned: bool
    """A tuned CPU runs T5 by `imrag.models.cpu.t5`, and lowers the precision where that is faster on it."""
    gradient_checkpointing: bool | Literal["auto"]
    fsdp: bool
    continuous_batching: bool = False

    @property
    def trains_in_bf16(self) -> bool:
        return self.dtype == torch.bfloat16 or (self.tuned and cpu_has_bf16())

    def quantises(self, width: int) -> bool:
        """Says whether a frozen model of this width runs in int8."""
        return self.tuned and has_int8() and width >= SMALLEST_INT8_WIDTH

    def autocast(self, *, training: bool = True) -> AbstractContextManager[Any]:
        """Sampling counts as training. A CPU decodes greedily without bf16, whose rounding depends on the batch."""
        enabled = self.trains_in_bf16 if training else self.dtype == torch.bfloat16
        return torch.autocast(self.device.type, torch.bfloat16, enabled=enabled)

    def describe(self) -> dict[str, str]:
        plain = "bf16" if self.dtype == torch.bfloat16 else "fp32"
        frozen = "int8" if self.quantises(SMALLEST_INT8_WIDTH) else plain
        return {"training": "bf16" if self.trains_in_bf16 else "fp32", "frozen": frozen}

    @property
    def cache_key(self) -> list[str]:
        """It keeps results that were computed in int8 apart from the others."""
        return ["int8 between the ends of each row"] if self.quantises(SMALLEST_INT8_WIDTH) else []

    def checkpoints(self, parameters: int) -> bool:
        """Says whether a model of this size trades a second forward pass for the memory of its activations."""
        return parameters >= _LARGE_MODEL if self.gradient_checkpointing == "auto" else self.gradient_checkpointing


def in_fp32(function: Function) -> Function:
    """Keeps a CPU's autocast out of the function."""
    return cast(Function, torch.autocast("cpu", enabled=False)(function))


def cpu_has_bf16() -> bool:
    """Elsewhere torch emulates it, hundreds of times more slowly than it multiplies in fp32."""
    return torch.backends.cpu.get_cpu_capability() == "AVX512" and torch.cpu._is_avx512_bf16_supported()


def choose_device(device: str) -> torch.device:
    # Several processes cannot share Apple's GPU.
    gpus = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available() and not ranks.launched()}
    present = [*(name for name, available in gpus.items() if available), "cpu"]
    if device not in ("auto", *present):
        raise ConfigError(f"device={device}: this machine offers auto, {', '.join(present)}")
    return torch.device(present[0] if device == "auto" else device)


def choose_dtype(dtype: DType, precision: Precision, device: torch.device) -> torch.dtype:
    if dtype == "bfloat16" and precision == "fp32":
        raise ConfigError("dtype=bfloat16 is at odds with precision=fp32; leave one out")
    if dtype != "auto" or precision == "fp32":
        return torch.bfloat16 if dtype == "bfloat16" else torch.float32
    native = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.bfloat16 if native else torch.float32
