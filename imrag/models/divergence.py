"""Compares two distributions over the vocabulary."""

import torch
from torch import Tensor


def jensen_shannon(p: Tensor, q: Tensor) -> Tensor:
    """Returns the divergence in nats, summed over the vocabulary."""
    entr = torch.special.entr
    divergence: Tensor = (entr((p + q) / 2) - (entr(p) + entr(q)) / 2).sum(-1)
    return divergence
