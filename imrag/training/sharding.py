"""One model trained by several ranks: each with all of its weights or, under FSDP, with a share.

Under FSDP every forward pass is a barrier, which generation cannot afford: each rank has its own number of rounds and
tokens. So the role's model stays whole and generates, while a sharded copy is trained.
"""

import copy
import warnings
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.distributed.checkpoint.state_dict import StateDictOptions, get_optimizer_state_dict, set_optimizer_state_dict
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DTensor, distribute_tensor

from imrag.models.language_model import LanguageModel
from imrag.runtime import ranks


def uses_fsdp(model: LanguageModel) -> bool:
    """An adapter's gradients and optimiser are small, and a sharded copy of its base would only add memory."""
    return model.hardware.fsdp and model.adapter is None and ranks.world_size() > 1


def training_copy(model: LanguageModel) -> LanguageModel:
    """Returns the model itself, unless FSDP applies."""
    if not uses_fsdp(model):
        return model
    return sharded(LanguageModel(copy.deepcopy(model.module), model.tokenizer, model.hardware))


def sharded(model: LanguageModel) -> LanguageModel:
    """Shards the model in place, if FSDP applies."""
    if uses_fsdp(model):
        # It warns of changing a block's output in place, which no model here does.
        warnings.filterwarnings("ignore", "FSDP2-wrapped module .* returned a view tensor")
        mesh = init_device_mesh(model.device.type, (ranks.world_size(),))
        blocks = [part for part in model.module.modules() if type(part).__name__ in model.module._no_split_modules]
        for part in (*blocks, model.module):
            fully_shard(part, mesh=mesh, reshard_after_forward=True)
    return model


@torch.no_grad()
def copy_weights(source: LanguageModel, target: LanguageModel) -> None:
    """Either may be sharded. It copies a tensor at a time, since a full state dict would be one more whole model."""
    if source is not target:
        weights = source.weights()
        for name, weight in target.weights().items():
            full = _full(weights[name])
            if isinstance(weight, DTensor):
                full = distribute_tensor(full, weight.device_mesh, weight.placements, src_data_rank=None)
            weight.copy_(full)


def optimizer_state(optimizer: Any) -> dict[str, Any]:
    """Returns full tensors, so that any number of ranks can resume from them. Only the first rank gets them."""
    # Torch would fill an empty state by taking a step, which Adam would then count.
    if not optimizer.state:
        return {"state": {}}
    options = StateDictOptions(full_state_dict=True, cpu_offload=True)
    return get_optimizer_state_dict(_numbered(optimizer), optimizer, options=options)


def load_optimizer_state(optimizer: Any, saved: dict[str, Any]) -> None:
    if saved["state"]:
        # A checkpoint may hold the weights' numbers as integers.
        state = {str(number): entry for number, entry in saved["state"].items()}
        groups = [group | {"params": list(map(str, group["params"]))} for group in saved["param_groups"]]
        options = StateDictOptions(full_state_dict=True, strict=False)
        set_optimizer_state_dict(
            _numbered(optimizer), optimizer, {"state": state, "param_groups": groups}, options=options
        )


def _numbered(optimizer: Any) -> nn.Module:
    """The state-dict API names weights after a module that holds them. In this one, a name is a number."""
    return nn.ParameterList(weight for group in optimizer.param_groups for weight in group["params"])


def average_gradients(weights: Sequence[nn.Parameter]) -> None:
    """Averages over the ranks, even those that had no sample. FSDP has done this for the weights that it shards."""
    for weight in weights if ranks.world_size() > 1 else ():
        if not isinstance(weight, DTensor):
            weight.grad = torch.zeros_like(weight) if weight.grad is None else weight.grad / ranks.world_size()
            torch.distributed.all_reduce(weight.grad)


def clip_gradients(weights: Sequence[nn.Parameter], limit: float) -> Tensor:
    """Returns their norm before. Torch's own function cannot take shards and whole tensors at once."""
    kinds = [[w for w in weights if w.grad is not None and isinstance(w, DTensor) == kind] for kind in (False, True)]
    norms = [_full(nn.utils.get_total_norm([w.grad for w in kind if w.grad is not None])) for kind in kinds]
    norm = torch.hypot(*(part.to(weights[0].device) for part in norms))
    for kind in kinds:
        nn.utils.clip_grads_with_norm_(kind, limit, norm)
    return norm


def _full(tensor: Tensor) -> Tensor:
    return tensor.full_tensor() if isinstance(tensor, DTensor) else tensor
