"""The weights that a stage trains, as a safetensors file that holds their checksum."""

import hashlib
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

import torch
import xxhash
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import nn

from imrag.errors import DamagedError, RunError, first_line
from imrag.runtime.files import atomic
from imrag.runtime.runs import cure_for


def read_weights(path: Path) -> dict[str, torch.Tensor]:
    """Checks them against their checksum, if the file has one."""
    try:
        with safe_open(path, framework="pt") as file:
            weights, expected = file.get_tensors(), (file.metadata() or {}).get("xxh3")
    except (OSError, SafetensorError) as error:
        raise DamagedError(f"{path} is missing or damaged: {first_line(error)}", cure_for(path)) from error
    if expected is not None and expected != _checksum(weights):
        raise DamagedError(f"{path} is damaged: it fails its checksum", cure_for(path))
    return dict(weights)


def write_weights(path: Path, weights: dict[str, torch.Tensor]) -> None:
    with atomic(path) as temporary:
        save_file(weights, temporary, metadata={"xxh3": _checksum(weights)})


def _checksum(weights: dict[str, torch.Tensor]) -> str:
    # SHA-256 would add most of a second for each gigabyte to the start of `imrag ask`.
    total = xxhash.xxh3_128()
    for name, weight in sorted(weights.items()):
        total.update(f"{name} {weight.dtype} {list(weight.shape)}".encode())
        total.update(weight.flatten().view(torch.uint8).numpy().data)
    return total.hexdigest()


class Trainable(ABC):
    @property
    @abstractmethod
    def name(self) -> str: ...

    @abstractmethod
    def weights(self) -> dict[str, nn.Parameter]:
        """Returns the weights that training changes."""

    def sampled_digest(self) -> str:
        """Names the weights as they are now, from a sample of each: training moves them all, and they may be many."""
        total = hashlib.sha256()
        for weight in self.weights().values():
            total.update(weight.detach().flatten()[:: 1 + weight.numel() // 4096].float().cpu().numpy().tobytes())
        return total.hexdigest()[:16]

    def save(self, path: Path) -> None:
        write_weights(path, {name: weight.detach().cpu().contiguous() for name, weight in self.weights().items()})

    def load(self, path: Path) -> None:
        saved = read_weights(path)
        if {name: w.shape for name, w in saved.items()} != {name: w.shape for name, w in self.weights().items()}:
            raise RunError(f"{path} does not fit the model {self.name}")
        self.assign(saved)

    @torch.no_grad()
    def assign(self, weights: dict[str, Any]) -> None:
        for name, weight in self.weights().items():
            weight.copy_(weights[name])
