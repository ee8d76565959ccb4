"""Low-rank adapters (Hu et al., 2021)."""

import copy
from typing import Any

import torch
from torch import Tensor, nn

from imrag.models.hardware import in_fp32


def lora_config(rank: int, targets: Any, rows: dict[str, list[int]] | None = None) -> Any:
    from peft import LoraConfig

    return LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=targets, trainable_token_indices=rows)


def other_modalities(module: Any) -> tuple[str, ...]:
    """Returns the prefixes of a multimodal model's parts that text never reaches, such as its vision tower."""
    if module.config.is_encoder_decoder or module.config.get_text_config() is module.config:
        return ()
    text = {*module.get_decoder().modules(), module.get_output_embeddings()}
    return tuple(f"{name}." for name, part in module.named_modules() if text.isdisjoint(part.modules()))


def text_layers(module: Any) -> Any:
    """Returns the layers that an adapter targets. One that gets no gradient would stop training on several ranks."""
    if not (unused := other_modalities(module)):
        return "all-linear"
    linear = (name for name, part in module.named_modules() if isinstance(part, nn.Linear))
    head = module.get_output_embeddings()
    return [name for name in linear if not f"{name}.".startswith(unused) and module.get_submodule(name) is not head]


def adapt_encoder(module: Any, rank: int, frozen_share: float = 0.0) -> None:
    """Freezes an encoder and adds adapters in place. The backward pass stops above the lowest `frozen_share` of it."""
    from peft import inject_adapter_in_model

    stacks = {name: inner for name, inner in module.named_modules() if isinstance(inner, nn.ModuleList)}
    name = max(stacks, key=lambda name: len(stacks[name]))
    layers = list(stacks[name].named_children())[int(frozen_share * len(stacks[name])) :]
    targets = [
        path
        for number, layer in layers
        for path, inner in layer.named_modules(prefix=f"{name}.{number}")
        if isinstance(inner, nn.Linear)
    ]
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        inject_adapter_in_model(lora_config(rank, targets), module)


def merged_copy(module: Any) -> Any:
    """Returns the encoder with its adapters added to its weights, so that it loads without PEFT."""
    merged = copy.deepcopy(module)
    for name, layer in list(merged.named_modules()):
        if hasattr(layer, "base_layer"):
            layer.merge()
            merged.set_submodule(name, layer.base_layer)
    vars(merged).pop("peft_config", None)
    return merged


@in_fp32
def merged_weight(layer: Any) -> Tensor:
    weight: Tensor = layer.weight
    for adapter in getattr(layer, "active_adapters", ()):
        weight = weight + layer.get_delta_weight(adapter)
    return weight
