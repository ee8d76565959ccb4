"""Saves a language model as a folder that `transformers` or PEFT loads without imrag."""

import copy
from pathlib import Path

from transformers import GenerationConfig

from imrag.models.language_model import LanguageModel


def save_pretrained(model: LanguageModel, folder: Path, *, merge: bool = False) -> bool:
    """Returns whether the folder holds only an adapter."""
    module, adapter = model.module, model.adapter
    # With new tokens, the adapter would not fit its base.
    if adapter is not None and (merge or model.added_ids):
        model.activate()
        module, adapter = copy.deepcopy(module).merge_and_unload(), None
    if adapter is None:
        module.save_pretrained(folder)
        # imrag decodes greedily, whatever the base's own settings are.
        start = {"decoder_start_token_id": model.decoder_start} if model.encoder_decoder else {}
        padding = model.tokenizer.inner.pad_token_id
        GenerationConfig(eos_token_id=sorted(model.end_ids), pad_token_id=padding, **start).save_pretrained(folder)
    else:
        # PEFT puts a named adapter in a folder of that name.
        module.save_pretrained(folder, selected_adapters=[adapter], save_embedding_layers=False)
        for path in (folder / adapter).iterdir():
            path.replace(folder / path.name)
        (folder / adapter).rmdir()
    model.tokenizer.inner.save_pretrained(folder)
    return adapter is not None
