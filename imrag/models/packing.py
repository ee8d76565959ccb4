"""Lays out prompts and their actions for one forward pass, in which the tokens that they share are read once.

A row is a prefix tree. Each token sees its ancestors alone, at the position that it would have on a row of its own. So
a prompt is read once for all its samples, and a conversation once for all its turns.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from operator import eq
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


def conversations(pairs: Sequence[tuple[Ids, Ids]]) -> list[list[int]]:
    """Groups the places of the pairs of which each, with its action, begins the prompt of the next."""
    groups: list[list[int]] = []
    for index in sorted(range(len(pairs)), key=lambda index: pairs[index][0] + pairs[index][1]):
        before = sum(pairs[groups[-1][-1]], ()) if groups else None
        if before and pairs[index][0][: len(before)] == before:
            groups[-1].append(index)
        else:
            groups.append([index])
    return groups


@dataclass
class _Row:
    """A prefix tree, with its nodes in preorder."""

    tokens: list[int] = field(default_factory=list)
    depths: list[int] = field(default_factory=list)
    path: list[int] = field(default_factory=list)

    def add(self, ids: Ids, *, shares: bool) -> list[int]:
        """Returns the nodes of `ids`. Sequences must come in sorted order."""
        same = map(eq, ids, (self.tokens[node] for node in self.path))
        kept = sum(takewhile(bool, same)) if shares else 0
        self.path = [*self.path[:kept], *range(len(self.tokens), len(self.tokens) + len(ids) - kept)]
        self.tokens += ids[kept:]
        self.depths += range(kept, len(ids))
        return self.path

    def subtree_ends(self) -> list[int]:
        ends, open_nodes = [len(self.tokens)] * len(self.tokens), list[int]()
        for node, depth in enumerate(self.depths):
            while len(open_nodes) > depth:
                ends[open_nodes.pop()] = node
            open_nodes.append(node)
        return ends


def lay_out(pairs: Sequence[tuple[Ids, Ids]], module: Any) -> Layout:
    config, device = module.config, module.device
    seq2seq, packs = config.is_encoder_decoder, can_pack(config)
    roots = {prompt for prompt, _ in pairs}
    members: dict[Ids | int, list[int]] = {}
    for number, group in enumerate([[index] for index in range(len(pairs))] if seq2seq else conversations(pairs)):
        prompt = pairs[group[0]][0]
        root = prompt if seq2seq else min((root for root in roots if prompt[: len(root)] == root), key=len)
        members.setdefault(root if packs else number, []).extend(group)

    read = [(*((config.decoder_start_token_id,) if seq2seq else prompt), *action[:-1]) for prompt, action in pairs]
    rows, nodes = [_Row() for _ in members], {}
    for number, (row, indices) in enumerate(zip(rows, members.values(), strict=True)):
        for index in sorted(indices, key=read.__getitem__):
            # T5's positions are relative, so each action's tokens must stand together.
            nodes[index] = number, row.add(read[index], shares=not seq2seq)[-len(pairs[index][1]) :]

    # Padding comes last, where no real token sees it, so rows without a branch need no mask.
    ids, _ = pad([row.tokens for row in rows], device)
    branches = any(row.depths[-1] + 1 < len(row.tokens) for row in rows)
    mask = _tree_mask(pad([row.subtree_ends() for row in rows], device)[0], module.dtype) if branches else None
    inputs: dict[str, Any]
    if seq2seq:
        prompts, real = pad([pairs[indices[0]][0] for indices in members.values()], device)
        inputs = {
            "input_ids": prompts,
            "attention_mask": real,
            "decoder_input_ids": ids,
            "decoder_attention_mask": mask,
        }
    elif mask is None:
        inputs = {"input_ids": ids}
    else:
        inputs = {"input_ids": ids, "attention_mask": mask, "position_ids": pad([r.depths for r in rows], device)[0]}
    places = [row * ids.shape[1] + node for row, own in map(nodes.__getitem__, range(len(pairs))) for node in own]
    return Layout(inputs=inputs, places=torch.tensor(places, device=device))


def _tree_mask(ends: Tensor, dtype: torch.dtype) -> Tensor:
    """Returns an additive mask: a token sees itself, and the earlier tokens in whose subtrees it stands."""
    places = torch.arange(ends.shape[1], device=ends.device)
    seen = ((places[:, None] < ends[:, None, :]) | (places[:, None] == places)).tril()
    return torch.zeros_like(seen, dtype=dtype).masked_fill(~seen, torch.finfo(dtype).min)[:, None]
