"""Fits `transformers`' trainers to a stage: our batches, our checkpoints, and the same step on any number of ranks."""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset
from torch.utils.tensorboard import SummaryWriter
from transformers import PrinterCallback, TrainerCallback

from imrag.errors import TrainingError
from imrag.runtime import interrupts, progress, ranks
from imrag.training import checkpoints, sharding

Collate = Callable[[list[Any]], dict[str, Any]]


class Pieces:
    """Cuts each batch into a micro-batch for each pass of each rank, weighted by its rows' share of the `size`."""

    def __init__(
        self, rows: Sequence[Any], batch_size: int, most: int, collate: Collate, size: Callable[[Any], int]
    ) -> None:
        self._rows, self._batch_size, self._collate, self._size = rows, batch_size, collate, size
        self.passes = math.ceil(batch_size / (most * ranks.count()))
        self._each = self.passes * ranks.count()

    @property
    def arguments(self) -> dict[str, Any]:
        count = math.ceil(len(self._rows) / self._batch_size) * self._each
        return {"train_dataset": Dataset.from_dict({"piece": range(count)}), "data_collator": self._piece}

    def _piece(self, drawn: list[dict[str, int]]) -> dict[str, Any]:
        step, place = divmod(drawn[0]["piece"], self._each)
        batch = list(self._rows[step * self._batch_size : (step + 1) * self._batch_size])
        own = batch[place :: self._each]
        share = sum(map(self._size, own)) / sum(map(self._size, batch))
        # The ranks' gradients are averaged, and one with no row must make its pass all the same.
        return {"inputs": self._collate(own or batch[:1]), "weight": share * ranks.count()}


def adapted(base: Any, saved: Any, trained: Any, arithmetic: Callable[[], AbstractContextManager[Any]]) -> Any:
    """`trained` is `saved` itself, or its sharded copy."""

    class Adapted(base):  # type: ignore[misc]
        def compute_loss(self, model: Any, piece: dict[str, Any], **_: Any) -> Any:
            with arithmetic():
                return super().compute_loss(model, piece["inputs"]) * piece["weight"]

        def save_model(self, output_dir: str, _internal_call: bool = False) -> None:
            """This role's weights alone, not every adapter on the base."""
            sharding.copy_weights(trained, saved)
            ranks.on_first(lambda: saved.save(Path(output_dir) / "weights.safetensors"))

        def _load_from_checkpoint(self, resume_from_checkpoint: str, *_: Any) -> None:
            saved.load(Path(resume_from_checkpoint) / "weights.safetensors")
            sharding.copy_weights(saved, trained)

        def _save_optimizer_and_scheduler(self, output_dir: str) -> None:
            state = {"optimizer": sharding.optimizer_state(self.optimizer), "rates": self.lr_scheduler.state_dict()}
            ranks.on_first(lambda: torch.save(state, Path(output_dir) / "state.pt"))

        def _load_optimizer_and_scheduler(self, checkpoint: str) -> None:
            state = torch.load(Path(checkpoint) / "state.pt", map_location="cpu", weights_only=True)
            sharding.load_optimizer_state(self.optimizer, state["optimizer"])
            self.lr_scheduler.load_state_dict(state["rates"])

        def create_model_card(self, *_: Any, **__: Any) -> None:
            """TRL writes one at every checkpoint."""

    return Adapted


def train(trainer: Any, work: Path, curves: Path, label: str) -> float:
    """Returns the mean loss over the last tenth of the steps."""
    # With several GPUs in one process the trainer would multiply the batch, and break up its order.
    trainer.args._n_gpu = min(1, trainer.args.n_gpu)
    # A piece's weight already says how much of the step it is.
    trainer.loss_is_scaled_for_ga = True
    steps = len(trainer.train_dataset) // (trainer.args.gradient_accumulation_steps * ranks.count())
    resume = ranks.on_first(lambda: checkpoints.latest(work))
    trainer.remove_callback(PrinterCallback)
    with (
        interrupts.deferred() as stop,
        progress.bar(label, steps) as show,
        SummaryWriter(str(curves)) if ranks.is_first() else nullcontext() as writer,
    ):
        trainer.add_callback(_Watcher(stop, show, writer, work))
        trainer.train(resume_from_checkpoint=resume and str(resume))
    trainer.model.eval().zero_grad()
    losses = [entry["loss"] for entry in trainer.state.log_history if "loss" in entry][-max(1, steps // 10) :]
    return float(sum(losses) / len(losses))


class _Watcher(TrainerCallback):
    def __init__(
        self, stop: interrupts.StopRequest, show: Callable[[int, str], None], writer: SummaryWriter | None, work: Path
    ) -> None:
        self._stop, self._show, self._writer, self._work = stop, show, writer, work
        self._stopping = False

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self._stopping = self._stop.agreed()
        control.should_save |= self._stopping

    def on_log(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        logs = kwargs["logs"]
        if "loss" not in logs:
            return
        if not (math.isfinite(logs["loss"]) and math.isfinite(logs.get("grad_norm", 0.0))):
            raise TrainingError(f"the loss is not finite at step {state.global_step}; lower the stage's learning_rate")
        if self._writer is not None:
            self._writer.add_scalar("loss", logs["loss"], state.global_step)
        self._show(state.global_step, f"loss {logs['loss']:.3f}")

    def on_save(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        ranks.wait()
        ranks.on_first(lambda: checkpoints.commit(checkpoints.path_for(self._work, state.global_step)))
        if self._stopping:
            self._stop.honour()
