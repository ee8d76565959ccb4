"""Follows a reinforcement-learning stage: its validation, best checkpoint, curves, sample rollouts and warnings."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

from torch.utils.tensorboard import SummaryWriter

from imrag.models.language_model import LanguageModel
from imrag.runtime import progress, ranks, trackers
from imrag.runtime.files import read_json, write_json, write_jsonl
from imrag.training.learner import Settings
from imrag.training.rollouts import Episode, Rollouts, describe
from imrag.types import Example

_WINDOW = 5
_SAVED_EPISODES = 4
RATIO_TOLERANCE = 0.05
"""Before an update, PPO's ratio may differ from 1 by this much on average: a quarter of the default clip range."""


@dataclass(kw_only=True)
class Progress:
    step: int = 0
    best_step: int | None = None
    best_return: float = float("-inf")
    history: list[dict[str, float]] = field(default_factory=list)


@dataclass
class Monitor:
    policy: LanguageModel
    rollouts: Rollouts
    settings: Settings
    validation: Sequence[Example]
    work: Path
    out: Path
    state: Progress

    @contextmanager
    def following(self) -> Iterator[None]:
        """Afterwards the policy has its best weights by validation, or else its last."""
        state, folder = self.state, str(self.out / "tensorboard")
        self._warned: set[str] = set()
        self._saved_best = state.best_step
        first_new_step = state.step + 1 if state.history else 0
        with (
            SummaryWriter(folder, purge_step=first_new_step) if ranks.is_main() else nullcontext() as self._writer,
            progress.bar(self.settings.name, self.settings.steps) as self._show,
        ):
            if self.validation and not state.history:
                self._record(self._validate())
            yield
        if ranks.is_main():
            write_jsonl(self.out / "log.jsonl", state.history)
            saved = filter(Path.exists, map(self._rollouts_of, range(1, state.step + 1)))
            write_jsonl(self.out / "rollouts.jsonl", map(read_json, saved))
        if state.best_step is not None:
            self.policy.load(self.work / f"best-{state.best_step}.safetensors")

    def end_step(self, metrics: dict[str, float], sample: Mapping[Episode, Sequence[float | None]]) -> None:
        """`sample` holds one question's episodes, each with its actions' advantages."""
        state = self.state
        state.step += 1
        if self.validation and (state.step == self.settings.steps or state.step % self.settings.validate_every == 0):
            metrics = metrics | self._validate()
        self._record(metrics)
        if sample and ranks.is_main():
            write_json(self._rollouts_of(state.step), self._as_text(sample))
        recent = [row["return"] for row in state.history if "return" in row][-_WINDOW:]
        self._show(state.step, f"return {fmean(recent):.2f}  KL {metrics['kl']:.2f}")

    def after_checkpoint(self) -> None:
        """The checkpoint before is kept too, and needs the weights that were best then."""
        for path in self.work.glob("best-*.safetensors") if ranks.is_main() else ():
            if path.stem not in (f"best-{self.state.best_step}", f"best-{self._saved_best}"):
                path.unlink()
        self._saved_best = self.state.best_step

    def _rollouts_of(self, step: int) -> Path:
        return self.work / "rollouts" / f"{step}.json"

    def _as_text(self, sample: Mapping[Episode, Sequence[float | None]]) -> dict[str, Any]:
        """Control tokens are kept, since the text should show what the model read and wrote."""
        decode = self.policy.tokenizer.inner.decode
        ranked = sorted(sample, key=lambda episode: -sum(episode.rewards))
        # The best and the worst show what the step preferred.
        del ranked[_SAVED_EPISODES // 2 : -_SAVED_EPISODES // 2]
        episodes = [
            [
                {"prompt": decode(t.prompt_ids), "action": decode(t.action_ids), "reward": reward, "advantage": gain}
                for t, reward, gain in zip(episode.transitions, episode.rewards, sample[episode], strict=True)
            ]
            for episode in ranked
        ]
        return {"step": self.state.step, "question": ranked[0].monologue.question.text, "episodes": episodes}

    def _validate(self) -> dict[str, float]:
        state = self.state
        episodes = ranks.map_sharded(self.validation, lambda own: self.rollouts.play(own, 0.0))
        metrics = describe(episodes, self.settings.discount)
        found = f"passage_em {metrics['passage_em']:.1%}, " if "passage_em" in metrics else ""
        progress.note(
            f"{self.settings.name} step {state.step}: validation return {metrics['return']:.3f}, "
            f"{found}rounds {metrics['rounds']:.2f}"
        )
        if metrics["return"] > state.best_return:
            state.best_step, state.best_return = state.step, metrics["return"]
            ranks.on_main(lambda: self.policy.save(self.work / f"best-{state.step}.safetensors"))
        return {f"validation/{name}": value for name, value in metrics.items()}

    def _record(self, metrics: dict[str, float]) -> None:
        state = self.state
        if self._writer is not None:
            for name, value in metrics.items():
                self._writer.add_scalar(name, value, state.step)
            self._writer.flush()
        trackers.log(metrics, state.step)
        state.history.append({"step": state.step, **metrics})
        for name, detail in collapses(state.history).items():
            if name not in self._warned:
                self._warned.add(name)
                progress.warn(f"{name} at {self.settings.name} step {state.step}: {detail}")


def collapses(history: Sequence[Mapping[str, float]]) -> dict[str, str]:
    """Names what has gone wrong, from means over a few steps, since one step is noise."""
    rows = [row for row in history if "return" in row]
    found = {}
    if rows and (drift := rows[-1].get("initial_ratio_drift", 0.0)) > RATIO_TOLERANCE:
        found["rounding error"] = f"the ratio starts {drift:.2f} away from 1; set precision=fp32"
    if len(rows) < 2 * _WINDOW:
        return found

    def means(name: str) -> list[float]:
        return [fmean(row[name] for row in rows[end - _WINDOW : end]) for end in range(_WINDOW, len(rows) + 1)]

    returns, entropy, valid, repetition = map(means, ("return", "entropy", "valid_actions", "repetition"))
    if all(row.get("flat_groups") == 1 for row in rows):
        found["no signal"] = "every group of samples was flat, so no update has been made"
    if returns[-1] < max(returns) - max(0.25, abs(max(returns)) / 2):
        found["reward collapse"] = f"the return fell from {max(returns):.2f} to {returns[-1]:.2f}"
    if entropy[-1] < entropy[0] / 10:
        found["entropy collapse"] = f"entropy fell from {entropy[0]:.2f} to {entropy[-1]:.2f}"
    if valid[-1] < 0.8:
        found["format collapse"] = f"only {valid[-1]:.0%} of actions are valid"
    if repetition[-1] > 0.2:
        found["repetition collapse"] = f"{repetition[-1]:.0%} of queries repeat a pair of words"
    return found
