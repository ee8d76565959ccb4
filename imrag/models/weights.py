"""The weights that a stage trains, as a safetensors file."""

import hashlib
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import nn

from imrag.errors import RunError, first_line
from imrag.runtime.files import atomic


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
        with atomic(path) as temporary:
            save_file({name: weight.detach().cpu().contiguous() for name, weight in self.weights().items()}, temporary)

    def load(self, path: Path) -> None:
        try:
            saved = load_file(path)
        except (OSError, SafetensorError) as error:
            raise RunError(f"{path} is missing or damaged: {first_line(error)}") from error
        if {name: w.shape for name, w in saved.items()} != {name: w.shape for name, w in self.weights().items()}:
            raise RunError(f"{path} does not fit the model {self.name}")
        self.assign(saved)

    @torch.no_grad()
    def assign(self, weights: dict[str, Any]) -> None:
        for name, weight in self.weights().items():
            weight.copy_(weights[name])
