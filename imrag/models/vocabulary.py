"""Adds control tokens to a model that lacks them."""

from collections.abc import Mapping
from typing import Any

import torch


@torch.no_grad()
def extend(module: Any, tokenizer: Any, words: Mapping[str, str]) -> list[int]:
    """Returns the new tokens' ids. Each starts from an ordinary word's weights, so a small model learns it sooner."""
    if module.get_output_embeddings().weight is not module.get_input_embeddings().weight:
        # Flan-T5's config says that they are tied. Resizing, and PEFT, would then make them so.
        module.config.tie_word_embeddings = False
    known = tokenizer.get_vocab()
    starts = {
        token: tokenizer.encode(word, add_special_tokens=False) for token, word in words.items() if token not in known
    }
    tokenizer.add_tokens(list(starts), special_tokens=True)
    if len(tokenizer) > len(module.get_input_embeddings().weight):
        module.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    ids: list[int] = tokenizer.convert_tokens_to_ids(list(starts))
    for layer in (module.get_input_embeddings(), module.get_output_embeddings()):
        for id_, pieces in zip(ids, starts.values(), strict=True):
            layer.weight[id_] = layer.weight[pieces].mean(0)
    return ids


def token_layers(module: Any) -> list[str]:
    """Names the layers with a row for each token. Where they are tied, PEFT finds the others from the first."""
    tables = (module.get_input_embeddings().weight, module.get_output_embeddings().weight)
    names = [name for name, layer in module.named_modules() if any(getattr(layer, "weight", 0) is t for t in tables)]
    return names[:1] if tables[0] is tables[1] else names
