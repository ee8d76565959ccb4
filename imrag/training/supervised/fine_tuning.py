"""Supervised fine-tuning on token ids: TRL's trainer for decoder-only models, `transformers`' for encoder-decoders."""

import math
import random
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from transformers import Trainer, TrainingArguments

from imrag.errors import TrainingError
from imrag.models.language_model import LanguageModel
from imrag.models.weights import Trainable
from imrag.training import sharding
from imrag.training.hf_trainer import MicroBatches, Training, adapted, common_arguments, train
from imrag.types import Transition

Pair = Sequence[Sequence[int]]
"""Prompt ids and target ids, already trimmed, so that no trainer's own truncation can cut off a target.

For a decoder-only model more may follow, in turn: ids that are only read, and ids that are taught.
"""

_IGNORED = -100
_BATCHES_SORTED_TOGETHER = 32


def training_order(lengths: Sequence[Any], training: Training) -> list[int]:
    """Orders all epochs' examples beforehand, so that a resumed run sees the same batches, each of like lengths."""
    schedule, rng, count = training.schedule, random.Random(training.seed), len(lengths)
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


def fine_tune(model: LanguageModel, pairs: Sequence[Pair], training: Training, kinds: Sequence[int] = ()) -> float:
    """Train a language model in place. Returns the mean loss over the last tenth of the steps.

    Pairs of one kind are batched together.
    """
    if not pairs:
        raise TrainingError(f"{training.label}: there is nothing to train on; the agent must take at least one action")
    lengths = [sum(map(len, pair[:-1])) for pair in pairs]
    order = training_order(list(zip(kinds, lengths, strict=True)) if kinds else lengths, training)

    def collate(batch: list[Pair]) -> dict[str, Any]:
        rows = [_row(model, pair) for pair in batch]
        ids, mask = model.pad([row["input_ids"] for row in rows])
        labels, real = model.pad([row["labels"] for row in rows])
        return {"input_ids": ids, "attention_mask": mask, "labels": labels.masked_fill(real == 0, _IGNORED)}

    model.make_trainable()
    model.activate()
    ordered = [pairs[index] for index in order]
    if model.trains_on_fast_t5:
        return fit(_TargetLoss(model), None, model, ordered, training, _taught_tokens)
    trained = sharding.training_copy(model)
    batches = MicroBatches(ordered, training, collate, _taught_tokens)
    settings = _settings(training, batches, model.device)
    if trained is not model:
        # Gradients that wait for the last micro-batch are held whole.
        settings["accelerator_config"] = {"gradient_accumulation_kwargs": {"sync_each_batch": True}}
    base: Any
    if model.encoder_decoder:
        base, extra = Trainer, {"args": TrainingArguments(**settings)}
    else:
        from trl.trainer.sft_config import SFTConfig
        from trl.trainer.sft_trainer import SFTTrainer

        args = SFTConfig(**settings, max_length=None, dataset_kwargs={"skip_prepare_dataset": True})
        base, extra = SFTTrainer, {"args": args, "processing_class": model.tokenizer.inner}
    trainer = adapted(base, model, trained, model.hardware.autocast)(model=trained.module, **batches.arguments, **extra)
    # With this the trainer leaves a sharded model as it is, and does not wrap it for DDP.
    trainer.is_distributed_loading_by_transformers = trained is not model
    loss = train(trainer, training)
    # TRL leaves a `forward` that is bound to this very model, so that a frozen copy would run the live weights.
    vars(trained.module if trained.adapter is None else trained.module.get_base_model()).pop("forward", None)
    sharding.copy_weights(trained, model)
    return loss


def _taught_tokens(pair: Pair) -> int:
    return sum(map(len, pair[1::2]))


class _TargetLoss(nn.Module):
    """Computes the trainer's own loss through `LanguageModel.score`, which pads no prompt."""

    def __init__(self, model: LanguageModel) -> None:
        super().__init__()
        self.network, self._score = model.module, model.score

    def forward(self, rows: list[Pair]) -> dict[str, Tensor]:
        actions = [Transition(prompt_ids=tuple(prompt), action_ids=tuple(target)) for prompt, target in rows]
        return {"loss": -torch.cat(self._score(actions).log_probs).mean()}


def fit(
    learner: Any,
    optimizer: Any,
    saved: Trainable,
    rows: Sequence[Any],
    training: Training,
    size: Callable[[Any], int] = lambda _: 1,
) -> float:
    """Trains a module that turns a batch of `rows`, which are already in their order, into their mean loss."""
    batches = MicroBatches(rows, training, lambda batch: {"rows": batch}, size)
    settings = _settings(training, batches, next(learner.parameters()).device)
    settings["ddp_find_unused_parameters"] = True
    ours = adapted(Trainer, saved, saved, nullcontext)
    trainer = ours(model=learner, args=TrainingArguments(**settings), optimizers=(optimizer, None), **batches.arguments)
    return train(trainer, training)


def _row(model: LanguageModel, pair: Pair) -> dict[str, list[int]]:
    if model.encoder_decoder:
        prompt, target = pair
        return {"input_ids": list(prompt), "labels": list(target)}
    labels = [id_ if place % 2 else _IGNORED for place, ids in enumerate(pair) for id_ in ids]
    return {"input_ids": [id_ for ids in pair for id_ in ids], "labels": labels}


def _settings(training: Training, batches: MicroBatches, device: torch.device) -> dict[str, Any]:
    return common_arguments(training.work, device, training.seed) | {
        "num_train_epochs": 1,
        "train_sampling_strategy": "sequential",
        "per_device_train_batch_size": 1,
        "gradient_accumulation_steps": batches.passes,
        "learning_rate": training.schedule.learning_rate,
        "warmup_steps": 0.05,
        "save_steps": training.schedule.save_every,
        # TRL turns both on by default. They were chosen when the model was loaded.
        "bf16": False,
        "activation_checkpointing": False,
    }
