"""Lays out prompts and their actions for one forward pass, in which a prompt is read once for all its actions.

A packed row holds the prompt and then its actions, end to end. Each action sees the prompt and itself alone, at the
positions that it would have on a row of its own.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

Ids = tuple[int, ...]

# These obey a mask and positions that are handed to them. T5's positions are relative, so a shift changes nothing.
PACKABLE = frozenset({"t5", "mt5", "gpt2", "llama", "mistral", "qwen2", "qwen3"})


@dataclass(frozen=True, kw_only=True)
class Layout:
    inputs: dict[str, Tensor]
    places: Tensor
    """These say where each token of each action is predicted, counting through the rows."""


def can_pack(config: Any) -> bool:
    # Our mask would take the place of the window's.
    return config.model_type in PACKABLE and getattr(config, "sliding_window", None) is None


def pad(rows: Sequence[Sequence[int]], device: torch.device, *, left: bool = False) -> tuple[Tensor, Tensor]:
    """Returns ids and their mask. The padding id is arbitrary, since it is masked."""
    width = max(map(len, rows))
    ids = torch.zeros((len(rows), width), dtype=torch.long)
    mask = torch.zeros_like(ids)
    for index, row in enumerate(rows):
        span = slice(width - len(row), width) if left else slice(0, len(row))
        ids[index, span] = torch.tensor(row)
        mask[index, span] = 1
    return ids.to(device), mask.to(device)


def lay_out(pairs: Sequence[tuple[Ids, Ids]], module: Any) -> Layout:
    config, device = module.config, module.device
    packs = can_pack(config)
    members: dict[Ids | int, list[int]] = {}
    for index, (prompt, _) in enumerate(pairs):
        members.setdefault(prompt if packs else index, []).append(index)
    prompts = [pairs[indices[0]][0] for indices in members.values()]

    tokens, positions, parts = [], [], []
    starts: dict[int, tuple[int, int]] = {}
    for row, (prompt, indices) in enumerate(zip(prompts, members.values(), strict=True)):
        # An action's first token is predicted from `lead`, so each action has a copy of its own.
        *shared, lead = (config.decoder_start_token_id,) if config.is_encoder_decoder else prompt
        tokens.append(list(shared))
        positions.append(list(range(len(shared))))
        parts.append([0] * len(shared))
        for index in indices:
            action = pairs[index][1]
            starts[index] = row, len(tokens[row])
            tokens[row] += [lead, *action[:-1]]
            positions[row] += range(len(shared), len(shared) + len(action))
            parts[row] += [index + 1] * len(action)

    # Padding comes last, where no real token sees it, so rows of one action need no mask.
    ids, _ = pad(tokens, device)
    mask = _block_mask(pad(parts, device)[0], module.dtype) if len(members) < len(pairs) else None
    inputs: dict[str, Any]
    if config.is_encoder_decoder:
        read, real = pad(prompts, device)
        inputs = {"input_ids": read, "attention_mask": real, "decoder_input_ids": ids, "decoder_attention_mask": mask}
    elif mask is None:
        inputs = {"input_ids": ids}
    else:
        inputs = {"input_ids": ids, "attention_mask": mask, "position_ids": pad(positions, device)[0]}
    firsts = (row * ids.shape[1] + start for row, start in map(starts.__getitem__, range(len(pairs))))
    places = [first + step for first, (_, action) in zip(firsts, pairs, strict=True) for step in range(len(action))]
    return Layout(inputs=inputs, places=torch.tensor(places, device=device))


def _block_mask(parts: Tensor, dtype: torch.dtype) -> Tensor:
    """Returns an additive mask: a token sees what comes before it in part 0, the prompt, and in its own part."""
    seen = ((parts[:, None, :] == 0) | (parts[:, None, :] == parts[:, :, None])).tril()
    return torch.zeros_like(seen, dtype=dtype).masked_fill(~seen, torch.finfo(dtype).min)[:, None]
