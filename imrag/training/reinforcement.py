"""Runs an algorithm's steps, with validation, curves and checkpoints."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import lru_cache
from pathlib import Path
from statistics import fmean

import torch
from accelerate import Accelerator

from imrag.models.language_model import LanguageModel
from imrag.runtime import interrupts, progress, ranks
from imrag.runtime.files import write_jsonl
from imrag.training import checkpoints
from imrag.training.learner import Algorithm, Learner
from imrag.training.rollouts import Environment, describe
from imrag.types import Example

_WINDOW = 5
RATIO_TOLERANCE = 0.05
"""Before an update, PPO's ratio may differ from 1 by this much on average: a quarter of the default clip range."""


@dataclass(kw_only=True)
class Progress:
    step: int = 0
    best_step: int | None = None
    best_return: float = float("-inf")
    history: list[dict[str, float]] = field(default_factory=list)


def questions_for_step(examples: Sequence[Example], step: int, size: int, seed: int) -> list[Example]:
    """Shuffled epochs, as a function of the step, so that there is no data order to save."""
    places, count = range(step * size, (step + 1) * size), len(examples)
    return [examples[_order(count, place // count, seed)[place % count]] for place in places]


@lru_cache(maxsize=2)
def _order(count: int, epoch: int, seed: int) -> list[int]:
    return random.Random(f"{seed} epoch {epoch}").sample(range(count), count)


def reinforce(
    policy: LanguageModel,
    environment: Environment,
    settings: Algorithm,
    *,
    train: Sequence[Example],
    validation: Sequence[Example],
    seed: int,
    work: Path,
    out: Path,
) -> Progress:
    """Train in place, resuming from `work`. The policy ends with its best weights by validation, else its last."""
    accelerator = Accelerator(cpu=policy.device.type == "cpu", log_with="tensorboard", project_dir=str(out))
    learner = settings.learner(policy, accelerator)
    checkpoint = ranks.on_main(lambda: checkpoints.latest(work))
    state = Progress() if checkpoint is None else Progress(**learner.restore(checkpoint))
    first_new_step = state.step + 1 if state.history else 0
    accelerator.init_trackers("tensorboard", init_kwargs={"tensorboard": {"purge_step": first_new_step}})
    warned: set[str] = set()
    saved_best = state.best_step

    def validate() -> dict[str, float]:
        figures = describe(ranks.map_sharded(validation, lambda own: environment.play(own, 0.0)), settings.discount)
        found = f"passage_em {figures['passage_em']:.1%}, " if "passage_em" in figures else ""
        progress.note(
            f"{settings.name} step {state.step}: validation return {figures['return']:.3f}, "
            f"{found}rounds {figures['rounds']:.2f}"
        )
        if figures["return"] > state.best_return:
            state.best_step, state.best_return = state.step, figures["return"]
            ranks.on_main(lambda: policy.save(work / f"best-{state.step}.safetensors"))
        return {f"validation/{name}": value for name, value in figures.items()}

    def record(figures: dict[str, float]) -> None:
        accelerator.log(figures, step=state.step)
        state.history.append({"step": state.step, **figures})
        for name, detail in collapses(state.history).items():
            if name not in warned:
                warned.add(name)
                progress.warn(f"{name} at {settings.name} step {state.step}: {detail}")

    try:
        with interrupts.deferred() as stop, progress.bar(settings.name, settings.steps) as show:
            if validation and not state.history:
                record(validate())
            while state.step < settings.steps:
                # Each step has a seed of its own, so there is no random state to save.
                rng = random.Random(f"{seed} step {state.step}")
                torch.manual_seed(rng.getrandbits(63) + ranks.rank())
                examples = questions_for_step(train, state.step, settings.questions_per_step, seed)
                figures = learner.step(environment, examples, state.step, rng)
                state.step += 1
                last = state.step == settings.steps
                if validation and (last or state.step % settings.validate_every == 0):
                    figures |= validate()
                record(figures)
                show(state.step, f"return {figures['return']:.2f}  KL {figures['kl']:.2f}")
                stopping = stop.on_any_rank()
                if last or stopping or state.step % settings.save_every == 0:
                    _save(learner, state, work, saved_best)
                    saved_best = state.best_step
                if stopping:
                    stop.raise_if_set()
    finally:
        # `end_training` would also destroy the process group.
        for tracker in accelerator.trackers:
            tracker.finish()
        policy.value_head = None
    ranks.on_main(lambda: write_jsonl(out / "log.jsonl", state.history))
    if state.best_step is not None:
        policy.load(work / f"best-{state.best_step}.safetensors")
    return state


def _save(learner: Learner, state: Progress, work: Path, earlier_best: int | None) -> None:
    """The checkpoint before is kept too, and needs the weights that were best then."""
    learner.save(checkpoints.path_for(work, state.step), asdict(state))
    for path in work.glob("best-*.safetensors") if ranks.is_main() else ():
        if path.stem not in (f"best-{state.best_step}", f"best-{earlier_best}"):
            path.unlink()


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
    if returns[-1] < max(returns) - max(0.25, abs(max(returns)) / 2):
        found["reward collapse"] = f"the return fell from {max(returns):.2f} to {returns[-1]:.2f}"
    if entropy[-1] < entropy[0] / 10:
        found["entropy collapse"] = f"entropy fell from {entropy[0]:.2f} to {entropy[-1]:.2f}"
    if valid[-1] < 0.8:
        found["format collapse"] = f"only {valid[-1]:.0%} of actions are valid"
    if repetition[-1] > 0.2:
        found["repetition collapse"] = f"{repetition[-1]:.0%} of queries repeat a pair of words"
    return found
