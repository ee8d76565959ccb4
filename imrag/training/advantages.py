"""Generalised advantage estimation (Schulman et al., 2016) over action tokens and across rounds."""

from collections.abc import Sequence

import torch
from torch import Tensor


def gae(rewards: Sequence[Tensor], values: Sequence[Tensor], *, discount: float, lam: float) -> list[Tensor]:
    """Advantages for one episode, given a vector of per-token rewards and of values for each of its actions.

    Discount and lambda are 1 within an action and apply between actions, so the length of a query or a passage
    changes nothing. The episode's end is terminal, also where the cap on rounds ended it.
    """
    advantages = []
    following = 0.0
    for reward, value in zip(reversed(rewards), reversed(values), strict=True):
        # With no discount inside an action, its temporal differences telescope to this.
        to_go = torch.cumsum(reward.flip(0), 0).flip(0) + following
        advantages.append(to_go - value)
        following = discount * float(lam * to_go[0] + (1 - lam) * value[0])
    return advantages[::-1]
