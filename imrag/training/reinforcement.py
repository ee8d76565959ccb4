"""The loop around the policy update: rollouts, validation, curves and checkpoints."""

import math
import random
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

import torch
from accelerate import Accelerator

from imrag import interrupts, progress
from imrag.files import write_jsonl
from imrag.models.language_model import LanguageModel
from imrag.training import checkpoints
from imrag.training.health import collapses
from imrag.training.learner import Algorithm, Learner
from imrag.training.rollouts import Environment, Episode, describe
from imrag.types import Example


@dataclass(kw_only=True)
class Progress:
    step: int = 0
    best_step: int | None = None
    best_return: float = float("-inf")
    history: list[dict[str, float]] = field(default_factory=list)


def questions_for_step(examples: Sequence[Example], step: int, size: int, seed: int) -> list[Example]:
    """Shuffled epochs, as a function of the step, so that there is no data order to save."""
    places = range(step * size, (step + 1) * size)
    count = len(examples)
    orders = {
        epoch: random.Random(f"{seed} epoch {epoch}").sample(range(count), count)
        for epoch in {place // count for place in places}
    }
    return [examples[orders[place // count][place % count]] for place in places]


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
    state = _restore(learner, work)
    first_new_step = state.step + 1 if state.history else 0
    accelerator.init_trackers("tensorboard", init_kwargs={"tensorboard": {"purge_step": first_new_step}})
    warned: set[str] = set()

    def validate() -> dict[str, float]:
        figures = describe(environment.play(validation, 0.0), settings.discount)
        found = f"passage_em {figures['passage_em']:.1%}, " if "passage_em" in figures else ""
        progress.note(
            f"{settings.name} step {state.step}: validation return {figures['return']:.3f}, "
            f"{found}rounds {figures['rounds']:.2f}"
        )
        if figures["return"] > state.best_return:
            state.best_step, state.best_return = state.step, figures["return"]
            policy.save(work / f"best-{state.step}.safetensors")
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
                torch.manual_seed(rng.getrandbits(63))
                examples = questions_for_step(train, state.step, settings.questions_per_step, seed)
                episodes = _roll_out(environment, examples, settings)
                figures = describe(episodes, settings.discount) | learner.learn(episodes, state.step, rng)
                state.step += 1
                last = state.step == settings.steps
                if validation and (last or state.step % settings.validate_every == 0):
                    figures |= validate()
                record(figures)
                show(state.step, f"return {figures['return']:.2f}  KL {figures['kl']:.2f}")
                stopping = stop.pending
                if last or stopping or state.step % settings.save_every == 0:
                    _save(learner, state, work)
                if stopping:
                    stop.honour()
    finally:
        accelerator.end_training()
        policy.value_head = None
    write_jsonl(out / "log.jsonl", state.history)
    if state.best_step is not None:
        policy.load(work / f"best-{state.best_step}.safetensors")
    return state


def _roll_out(environment: Environment, examples: Sequence[Example], settings: Algorithm) -> list[Episode]:
    """Late prompts are long and differ between samples, so only `late_share` of the questions go past round 2."""
    late = math.ceil(settings.late_share * len(examples))
    episodes: list[Episode] = []
    for part, cap in ((examples[:late], None), (examples[late:], 2)):
        if part:
            repeated = [example for example in part for _ in range(settings.samples_per_question)]
            episodes += environment.play(repeated, settings.temperature, cap)
    return episodes


def _save(learner: Learner, state: Progress, work: Path) -> None:
    checkpoint = checkpoints.path_for(work, state.step)
    learner.policy.save(checkpoint / "weights.safetensors")
    rest = {
        "value_head": learner.value_head.state_dict(),
        "optimizer": learner.optimizer.state_dict(),
        "skipped": (learner.skipped, learner.skipped_in_a_row),
        "progress": asdict(state),
    }
    torch.save(rest, checkpoint / "state.pt")
    checkpoints.commit(checkpoint)
    for path in work.glob("best-*.safetensors"):
        if path.stem != f"best-{state.best_step}":
            path.unlink()


def _restore(learner: Learner, work: Path) -> Progress:
    checkpoint = checkpoints.latest(work)
    if checkpoint is None:
        return Progress()
    learner.policy.load(checkpoint / "weights.safetensors")
    rest = torch.load(checkpoint / "state.pt", map_location="cpu", weights_only=True)
    learner.value_head.load_state_dict(rest["value_head"])
    learner.optimizer.load_state_dict(rest["optimizer"])
    learner.skipped, learner.skipped_in_a_row = rest["skipped"]
    return Progress(**rest["progress"])
