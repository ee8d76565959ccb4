"""Supervised fine-tuning on token ids: TRL's trainer for decoder-only models, `transformers`' for encoder-decoders."""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset
from pydantic import PositiveFloat, PositiveInt
from torch.utils.tensorboard import SummaryWriter
from transformers import PrinterCallback, Trainer, TrainerCallback, TrainingArguments

from imrag import interrupts, progress
from imrag.errors import TrainingError
from imrag.models.language_model import LanguageModel
from imrag.models.weights import Trainable
from imrag.training import checkpoints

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
    save_every: PositiveInt = 50


def training_order(lengths: Sequence[Any], schedule: Schedule, seed: int) -> list[int]:
    """All epochs' examples, with like lengths in a batch. Fixed beforehand, so a resumed run sees the same order."""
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
    rows = Dataset.from_list([_row(model, pairs[index]) for index in order])

    def collate(batch: list[dict[str, list[int]]]) -> dict[str, Any]:
        ids, mask = model.pad([row["input_ids"] for row in batch])
        labels, real = model.pad([row["labels"] for row in batch])
        return {"input_ids": ids, "attention_mask": mask, "labels": labels.masked_fill(real == 0, _IGNORED)}

    model.activate()
    settings = _settings(schedule, model.device, seed, work)
    base: Any
    if model.encoder_decoder:
        base, extra = Trainer, {"args": TrainingArguments(**settings)}
    else:
        from trl.trainer.sft_config import SFTConfig
        from trl.trainer.sft_trainer import SFTTrainer

        args = SFTConfig(**settings, max_length=None, dataset_kwargs={"skip_prepare_dataset": True})
        base, extra = SFTTrainer, {"args": args, "processing_class": model.tokenizer.inner}
    trainer = _saving(base, model)(model=model.module, train_dataset=rows, data_collator=collate, **extra)
    return _train(trainer, work, curves, label)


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
    """As `fine_tune`, for a module that turns a batch of `rows`, already in their order, into a loss."""
    args = TrainingArguments(**_settings(schedule, next(learner.parameters()).device, seed, work))
    trainer = _saving(Trainer, saved)(
        model=learner,
        args=args,
        optimizers=(optimizer, None),
        train_dataset=rows,
        data_collator=lambda batch: {"rows": batch},
    )
    return _train(trainer, work, curves, label)


def _train(trainer: Any, work: Path, curves: Path, label: str) -> float:
    # With several GPUs in one process the trainer would multiply the batch, and break up its order.
    trainer.args._n_gpu = min(1, trainer.args.n_gpu)
    steps = math.ceil(len(trainer.train_dataset) / trainer.args.per_device_train_batch_size)
    resume = checkpoints.latest(work)
    trainer.remove_callback(PrinterCallback)
    with interrupts.deferred() as stop, progress.bar(label, steps) as show, SummaryWriter(str(curves)) as writer:
        trainer.add_callback(_Watcher(stop, show, writer, work))
        trainer.train(resume_from_checkpoint=resume and str(resume))
    trainer.model.eval().zero_grad()
    losses = [entry["loss"] for entry in trainer.state.log_history if "loss" in entry][-max(1, steps // 10) :]
    return float(sum(losses) / len(losses))


def _row(model: LanguageModel, pair: Pair) -> dict[str, list[int]]:
    if model.encoder_decoder:
        prompt, target = pair
        return {"input_ids": list(prompt), "labels": list(target)}
    labels = [id_ if place % 2 else _IGNORED for place, ids in enumerate(pair) for id_ in ids]
    return {"input_ids": [id_ for ids in pair for id_ in ids], "labels": labels}


def _settings(schedule: Schedule, device: torch.device, seed: int, work: Path) -> dict[str, Any]:
    return {
        "output_dir": str(work),
        "num_train_epochs": 1,
        "train_sampling_strategy": "sequential",
        "per_device_train_batch_size": schedule.batch_size,
        "learning_rate": schedule.learning_rate,
        "warmup_steps": 0.05,
        "save_steps": schedule.save_every,
        "logging_steps": 1,
        "logging_nan_inf_filter": False,
        "seed": seed,
        "use_cpu": device.type == "cpu",
        # TRL turns both on by default. The model's own dtype was chosen for its device.
        "bf16": False,
        "activation_checkpointing": False,
        "dataloader_pin_memory": False,
        "remove_unused_columns": False,
        "disable_tqdm": True,
        "report_to": "none",
    }


def _saving(base: Any, saved: Trainable) -> Any:
    class OwnWeights(base):  # type: ignore[misc]
        """Checkpoints hold this role's weights alone, not every adapter on the base."""

        def save_model(self, output_dir: str, _internal_call: bool = False) -> None:
            saved.save(Path(output_dir) / "weights.safetensors")

        def _load_from_checkpoint(self, resume_from_checkpoint: str, *_: Any) -> None:
            saved.load(Path(resume_from_checkpoint) / "weights.safetensors")

        def create_model_card(self, *_: Any, **__: Any) -> None:
            """TRL writes one at every checkpoint."""

    return OwnWeights


class _Watcher(TrainerCallback):
    def __init__(
        self, stop: interrupts.StopRequest, show: Callable[[int, str], None], writer: SummaryWriter, work: Path
    ) -> None:
        self._stop, self._show, self._writer, self._work = stop, show, writer, work

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        control.should_save |= self._stop.pending

    def on_log(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        logs = kwargs["logs"]
        if "loss" not in logs:
            return
        if not (math.isfinite(logs["loss"]) and math.isfinite(logs.get("grad_norm", 0.0))):
            raise TrainingError(f"the loss is not finite at step {state.global_step}; lower the stage's learning_rate")
        self._writer.add_scalar("loss", logs["loss"], state.global_step)
        self._show(state.global_step, f"loss {logs['loss']:.3f}")

    def on_save(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        checkpoints.commit(checkpoints.path_for(self._work, state.global_step))
        self._stop.honour()
