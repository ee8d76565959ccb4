"""Supervised fine-tuning on token ids: TRL's trainer for decoder-only models, `transformers`' for encoder-decoders."""

import math
import random
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from pydantic import PositiveFloat, PositiveInt
from transformers import Trainer, TrainingArguments

from imrag.errors import TrainingError
from imrag.models.language_model import LanguageModel
from imrag.models.weights import Trainable
from imrag.training import sharding
from imrag.training.trainer import Collate, Pieces, adapted, train

Pair = Sequence[Sequence[int]]
"""Prompt ids and target ids, already trimmed, so that no trainer's own truncation can cut off a target.

For a decoder-only model more may follow, in turn: ids that are only read, and ids that are taught.
"""

_IGNORED = -100
_BATCHES_SORTED_TOGETHER = 32


@dataclass(frozen=True, kw_only=True)
class Schedule:
    epochs: PositiveFloat = 1.0
    learning_rate: PositiveFloat = 5e-4
    batch_size: PositiveInt = 8
    """This is the total over all ranks."""
    micro_batch_size: PositiveInt | None = None
    save_every: PositiveInt = 50


def training_order(lengths: Sequence[Any], schedule: Schedule, seed: int) -> list[int]:
    """Orders all epochs' examples beforehand, so that a resumed run sees the same batches, each of like lengths."""
    rng, count = random.Random(seed), len(lengths)
    order = [index for _ in range(math.ceil(schedule.epochs)) for index in rng.sample(range(count), count)]
    order = order[: math.ceil(schedule.epochs * count)]
    size, span = schedule.batch_size, schedule.batch_size * _BATCHES_SORTED_TOGETHER
    result: list[int] = []
    for start in range(0, len(order), span):
        alike = sorted(order[start : start + span], key=lengths.__getitem__)
        batches = [alike[first : first + size] for first in range(0, len(alike), size)]
        rng.shuffle(batches)
        result += [index for batch in sorted(batches, key=len, reverse=True) for index in batch]
    return result


def fine_tune(
    model: LanguageModel,
    pairs: Sequence[Pair],
    schedule: Schedule,
    *,
    seed: int,
    work: Path,
    curves: Path,
    label: str,
    kinds: Sequence[int] | None = None,
) -> float:
    """Train a language model in place, resuming from `work`. Returns the mean loss over the last tenth of the steps.

    Pairs of one kind are batched together.
    """
    if not pairs:
        raise TrainingError(f"{label}: there is nothing to train on; the agent must take at least one action")
    lengths = [sum(map(len, pair[:-1])) for pair in pairs]
    order = training_order(list(zip(kinds, lengths, strict=True)) if kinds else lengths, schedule, seed)

    def collate(batch: list[Pair]) -> dict[str, Any]:
        rows = [_row(model, pair) for pair in batch]
        ids, mask = model.pad([row["input_ids"] for row in rows])
        labels, real = model.pad([row["labels"] for row in rows])
        return {"input_ids": ids, "attention_mask": mask, "labels": labels.masked_fill(real == 0, _IGNORED)}

    model.activate()
    trained = sharding.learning_copy(model)
    pieces = _pieces([pairs[index] for index in order], schedule, collate, lambda pair: sum(map(len, pair[1::2])))
    settings = _settings(schedule, pieces, model.device, seed, work)
    if trained is not model:
        # Gradients that wait for the last piece are held whole.
        settings["accelerator_config"] = {"gradient_accumulation_kwargs": {"sync_each_batch": True}}
    base: Any
    if model.encoder_decoder:
        base, extra = Trainer, {"args": TrainingArguments(**settings)}
    else:
        from trl.trainer.sft_config import SFTConfig
        from trl.trainer.sft_trainer import SFTTrainer

        args = SFTConfig(**settings, max_length=None, dataset_kwargs={"skip_prepare_dataset": True})
        base, extra = SFTTrainer, {"args": args, "processing_class": model.tokenizer.inner}
    trainer = adapted(base, model, trained, model.hardware.arithmetic)(
        model=trained.module, **pieces.arguments, **extra
    )
    # With this the trainer leaves a sharded model as it is, and does not wrap it for DDP.
    trainer.is_distributed_loading_by_transformers = trained is not model
    loss = train(trainer, work, curves, label)
    # TRL leaves a `forward` that is bound to this very model, so that a frozen copy would run the live weights.
    vars(trained.module if trained.adapter is None else trained.module.get_base_model()).pop("forward", None)
    sharding.copy_weights(trained, model)
    return loss


def fit(
    learner: torch.nn.Module,
    optimizer: torch.optim.Optimizer,
    saved: Trainable,
    rows: Sequence[Any],
    schedule: Schedule,
    *,
    seed: int,
    work: Path,
    curves: Path,
    label: str,
) -> float:
    """Trains a module that turns a batch of `rows`, which are already in their order, into their mean loss."""
    pieces = _pieces(rows, schedule, lambda batch: {"rows": batch}, lambda _: 1)
    settings = _settings(schedule, pieces, next(learner.parameters()).device, seed, work)
    settings["ddp_find_unused_parameters"] = True
    args = TrainingArguments(**settings)
    ours = adapted(Trainer, saved, saved, nullcontext)
    return train(ours(model=learner, args=args, optimizers=(optimizer, None), **pieces.arguments), work, curves, label)


def _pieces(rows: Sequence[Any], schedule: Schedule, collate: Collate, size: Callable[[Any], int]) -> Pieces:
    return Pieces(rows, schedule.batch_size, schedule.micro_batch_size or schedule.batch_size, collate, size)


def _row(model: LanguageModel, pair: Pair) -> dict[str, list[int]]:
    if model.encoder_decoder:
        prompt, target = pair
        return {"input_ids": list(prompt), "labels": list(target)}
    labels = [id_ if place % 2 else _IGNORED for place, ids in enumerate(pair) for id_ in ids]
    return {"input_ids": [id_ for ids in pair for id_ in ids], "labels": labels}


def _settings(schedule: Schedule, pieces: Pieces, device: torch.device, seed: int, work: Path) -> dict[str, Any]:
    return {
        "output_dir": str(work),
        "num_train_epochs": 1,
        "train_sampling_strategy": "sequential",
        "per_device_train_batch_size": 1,
        "gradient_accumulation_steps": pieces.passes,
        "learning_rate": schedule.learning_rate,
        "warmup_steps": 0.05,
        "save_steps": schedule.save_every,
        "logging_steps": 1,
        "logging_nan_inf_filter": False,
        "seed": seed,
        "use_cpu": device.type == "cpu",
        # TRL turns both on by default. They were chosen when the model was loaded.
        "bf16": False,
        "activation_checkpointing": False,
        "ddp_find_unused_parameters": False,
        "dataloader_pin_memory": False,
        "remove_unused_columns": False,
        "disable_tqdm": True,
        "report_to": "none",
    }
