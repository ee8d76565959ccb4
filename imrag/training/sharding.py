"""One model trained by several ranks: each with all of its weights or, under FSDP, with a share.

FSDP makes every forward pass a meeting of all ranks, which writing cannot afford: each rank has its own number of
rounds and tokens. So the role's model stays whole and writes, while a sharded copy learns.
"""

import copy
import warnings
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from imrag.models.language_model import LanguageModel
from imrag.runtime import ranks


def uses_fsdp(model: LanguageModel) -> bool:
    """An adapter's gradients and optimiser are small, and a sharded copy of its base would only add memory."""
    return model.hardware.fsdp and model.adapter is None and ranks.count() > 1


def learning_copy(model: LanguageModel) -> LanguageModel:
    """The model itself, unless FSDP applies."""
    if not uses_fsdp(model):
        return model
    return sharded(LanguageModel(copy.deepcopy(model.module), model.tokenizer, model.hardware))


def sharded(model: LanguageModel) -> LanguageModel:
    """In place, if FSDP applies."""
    if uses_fsdp(model):
        from torch.distributed.device_mesh import init_device_mesh
        from torch.distributed.fsdp import fully_shard

        # It warns of changing a block's output in place, which no model here does.
        warnings.filterwarnings("ignore", "FSDP2-wrapped module .* returned a view tensor")
        mesh = init_device_mesh(model.device.type, (ranks.count(),))
        blocks = [part for part in model.module.modules() if type(part).__name__ in model.module._no_split_modules]
        for part in (*blocks, model.module):
            fully_shard(part, mesh=mesh, reshard_after_forward=True)
    return model


@torch.no_grad()
def copy_weights(source: LanguageModel, target: LanguageModel) -> None:
    """Either may be the sharded one."""
    if source is not target:
        weights = source.weights()
        for name, weight in target.weights().items():
            weight.copy_(_like(weight, _whole(weights[name])))


def optimizer_state(optimizer: Any) -> dict[str, Any]:
    """In whole tensors, so that any number of ranks can resume from it. Only the first rank's is complete."""
    saved: dict[str, Any] = optimizer.state_dict()
    state = {}
    for index, entry in saved["state"].items():
        whole = {name: _whole(tensor).cpu() for name, tensor in entry.items()}
        state[index] = whole if ranks.is_first() else {}
    return saved | {"state": state}


def load_optimizer_state(optimizer: Any, saved: dict[str, Any]) -> None:
    weights = [weight for group in optimizer.param_groups for weight in group["params"]]
    state = {
        index: {name: _like(weights[index], tensor) if tensor.ndim else tensor for name, tensor in entry.items()}
        for index, entry in saved["state"].items()
    }
    optimizer.load_state_dict(saved | {"state": state})


def average_gradients(weights: Sequence[nn.Parameter]) -> None:
    """Over the ranks, of which some may have had no sample. FSDP has done this for the weights that it shards."""
    for weight in weights if ranks.count() > 1 else ():
        if not _is_shard(weight):
            weight.grad = torch.zeros_like(weight) if weight.grad is None else weight.grad / ranks.count()
            torch.distributed.all_reduce(weight.grad)


def clip_gradients(weights: Sequence[nn.Parameter], limit: float) -> Tensor:
    """Returns their norm before. Torch's own function cannot take shards and whole tensors at once."""
    kinds = [[w for w in weights if w.grad is not None and _is_shard(w) == kind] for kind in (False, True)]
    norms = [_whole(nn.utils.get_total_norm([w.grad for w in kind if w.grad is not None])) for kind in kinds]
    norm = torch.hypot(*(part.to(weights[0].device) for part in norms))
    for kind in kinds:
        nn.utils.clip_grads_with_norm_(kind, limit, norm)
    return norm


def _is_shard(tensor: Tensor) -> bool:
    return hasattr(tensor, "full_tensor")


def _whole(tensor: Any) -> Tensor:
    return tensor.full_tensor() if _is_shard(tensor) else tensor  # type: ignore[no-any-return]


def _like(model: Any, whole: Tensor) -> Tensor:
    """This rank's share of a tensor that every rank holds, if `model` is a shard."""
    if not _is_shard(model):
        return whole
    from torch.distributed.tensor import distribute_tensor

    return distribute_tensor(whole.to(model.device), model.device_mesh, model.placements, src_data_rank=None)
