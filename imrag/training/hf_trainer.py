"""Fits `transformers`' trainers to a stage: our batches, our checkpoints, and the same step on any number of ranks."""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from datasets import Dataset
from pydantic import PositiveFloat, PositiveInt
from torch.utils.tensorboard import SummaryWriter
from transformers import PrinterCallback, TrainerCallback

from imrag.errors import TrainingError
from imrag.runtime import interrupts, progress, ranks, trackers
from imrag.training import checkpoints, sharding

Collate = Callable[[list[Any]], dict[str, Any]]

# One batch's loss mostly shows how hard that batch was, so the one that is printed is a mean over this many.
_SHOWN_STEPS = 50


@dataclass(frozen=True, kw_only=True)
class Schedule:
    epochs: PositiveFloat = 1.0
    learning_rate: PositiveFloat = 5e-4
    batch_size: PositiveInt = 8
    """This is the total over all ranks."""
    micro_batch_size: PositiveInt | None = None
    save_every: PositiveInt = 50


@dataclass(frozen=True)
class Training:
    """One supervised training: it resumes from `work`, and writes its curves under `out`."""

    label: str
    schedule: Schedule
    seed: int
    out: Path
    work: Path


class MicroBatches:
    """Cuts each batch into a micro-batch for each pass of each rank, weighted by its rows' share of the `size`."""

    def __init__(self, rows: Sequence[Any], training: Training, collate: Collate, size: Callable[[Any], int]) -> None:
        self._rows, self._batch_size, self._collate, self._size = rows, training.schedule.batch_size, collate, size
        most = training.schedule.micro_batch_size or self._batch_size
        self.passes = math.ceil(self._batch_size / (most * ranks.world_size()))
        self._each = self.passes * ranks.world_size()

    @property
    def arguments(self) -> dict[str, Any]:
        count = math.ceil(len(self._rows) / self._batch_size) * self._each
        return {"train_dataset": Dataset.from_dict({"micro_batch": range(count)}), "data_collator": self._micro_batch}

    def _micro_batch(self, drawn: list[dict[str, int]]) -> dict[str, Any]:
        step, place = divmod(drawn[0]["micro_batch"], self._each)
        batch = list(self._rows[step * self._batch_size : (step + 1) * self._batch_size])
        own = batch[place :: self._each]
        share = sum(map(self._size, own)) / sum(map(self._size, batch))
        # The ranks' gradients are averaged, and one with no row must make its pass all the same.
        return {"inputs": self._collate(own or batch[:1]), "weight": share * ranks.world_size()}


def common_arguments(work: Path, device: torch.device, seed: int) -> dict[str, Any]:
    """Every trainer takes these. It logs each step to our callbacks, and prints nothing itself."""
    return {
        "output_dir": str(work),
        "logging_steps": 1,
        "logging_nan_inf_filter": False,
        "seed": seed,
        "use_cpu": device.type == "cpu",
        "ddp_find_unused_parameters": False,
        "dataloader_pin_memory": False,
        "remove_unused_columns": False,
        "disable_tqdm": True,
        "report_to": "none",
    }


def adapted(base: Any, saved: Any, trained: Any, autocast: Callable[[], AbstractContextManager[Any]]) -> Any:
    """Returns a trainer class for `MicroBatches`."""

    class Adapted(with_our_checkpoints(base, saved, trained)):  # type: ignore[misc]
        def __init__(self, **arguments: Any) -> None:
            super().__init__(**arguments)
            # A micro-batch's weight already says how much of the step it is.
            self.loss_is_scaled_for_ga = True

        def compute_loss(self, model: Any, micro_batch: dict[str, Any], **_: Any) -> Any:
            with autocast():
                return super().compute_loss(model, micro_batch["inputs"]) * micro_batch["weight"]

    return Adapted


def with_our_checkpoints(base: Any, saved: Any, trained: Any) -> Any:
    """`trained` is `saved` itself, or its sharded copy."""

    class Checkpointed(base):  # type: ignore[misc]
        def __init__(self, *, args: Any, **arguments: Any) -> None:
            # A trainer multiplies its batch size by the GPUs that its process sees, and does so as it is built.
            args._n_gpu = min(1, args.n_gpu)
            super().__init__(args=args, **arguments)

        def save_model(self, output_dir: str, _internal_call: bool = False) -> None:
            """This role's weights alone, not every adapter on the base."""
            sharding.copy_weights(trained, saved)
            ranks.on_main(lambda: saved.save(Path(output_dir) / "weights.safetensors"))

        def _load_from_checkpoint(self, resume_from_checkpoint: str, *_: Any) -> None:
            saved.load(Path(resume_from_checkpoint) / "weights.safetensors")
            sharding.copy_weights(saved, trained)

        def _save_optimizer_and_scheduler(self, output_dir: str) -> None:
            state = {"optimizer": sharding.optimizer_state(self.optimizer), "rates": self.lr_scheduler.state_dict()}
            ranks.on_main(lambda: torch.save(state, Path(output_dir) / "state.pt"))

        def _load_optimizer_and_scheduler(self, checkpoint: str) -> None:
            state = torch.load(Path(checkpoint) / "state.pt", map_location="cpu", weights_only=True)
            sharding.load_optimizer_state(self.optimizer, state["optimizer"])
            self.lr_scheduler.load_state_dict(state["rates"])

        def create_model_card(self, *_: Any, **__: Any) -> None:
            """TRL writes one at every checkpoint."""

    return Checkpointed


def train(trainer: Any, training: Training) -> float:
    """Returns the mean loss over the last tenth of the steps."""
    steps = len(trainer.train_dataset) // (trainer.args.gradient_accumulation_steps * ranks.world_size())
    with (
        interrupts.deferred() as stop,
        progress.bar(training.label, steps) as show,
        SummaryWriter(str(training.out / "tensorboard")) if ranks.is_main() else nullcontext() as writer,
    ):
        trainer.add_callback(_Losses(show, writer))
        run_resumably(trainer, ranks.on_main(lambda: checkpoints.latest(training.work)), stop)
    trainer.model.eval().zero_grad()
    return _recent_loss(trainer.state, max(1, steps // 10))


def run_resumably(trainer: Any, checkpoint: Path | None, stop: interrupts.StopRequest) -> None:
    trainer.remove_callback(PrinterCallback)
    trainer.add_callback(_Checkpoints(stop))
    trainer.train(resume_from_checkpoint=checkpoint and str(checkpoint))


def _recent_loss(state: Any, steps: int) -> float:
    return fmean([entry["loss"] for entry in state.log_history[-steps - 1 :] if "loss" in entry][-steps:])


@dataclass
class _Losses(TrainerCallback):
    _show: Callable[[int, str], None]
    _writer: SummaryWriter | None

    def on_log(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        logs = kwargs["logs"]
        if "loss" not in logs:
            return
        if not (math.isfinite(logs["loss"]) and math.isfinite(logs.get("grad_norm", 0.0))):
            raise TrainingError(f"the loss is not finite at step {state.global_step}; lower the stage's learning_rate")
        if self._writer is not None:
            self._writer.add_scalar("loss", logs["loss"], state.global_step)
        trackers.log({"loss": logs["loss"]}, state.global_step)
        self._show(state.global_step, f"loss {_recent_loss(state, _SHOWN_STEPS):.3f}")


@dataclass
class _Checkpoints(TrainerCallback):
    _stop: interrupts.StopRequest
    _stopping: bool = False

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self._stopping = self._stop.on_any_rank()
        control.should_save |= self._stopping

    def on_save(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        ranks.barrier()
        ranks.on_main(lambda: checkpoints.commit(checkpoints.path_for(Path(args.output_dir), state.global_step)))
        if self._stopping:
            self._stop.raise_if_set()
