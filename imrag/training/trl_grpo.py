"""Trains a decoder-only Questioner with TRL's `GRPOTrainer`, with our search and rewards as its environment.

TRL wants one sequence for each sample, but each of our actions has a prompt of its own. So an episode takes as many
of TRL's rows as it may have actions, all with its reward, and `env_mask` hides the rows that it leaves empty.
"""

import copy
import math
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any, ClassVar, cast

from datasets import Dataset
from transformers import TrainerCallback

from imrag.errors import ConfigError, TrainingError, first_line
from imrag.models.language_model import Ids, LanguageModel
from imrag.models.saving import save_pretrained
from imrag.reasoner.questioner import Questioner
from imrag.runtime import interrupts, ranks
from imrag.runtime.files import atomic, read_json, write_json
from imrag.runtime.ranges import Fraction
from imrag.training import checkpoints
from imrag.training.grpo import check_group_size
from imrag.training.hf_trainer import common_arguments, run_resumably, with_our_checkpoints
from imrag.training.learner import Settings
from imrag.training.monitor import Monitor, Progress
from imrag.training.reinforcement import questions_for_step, seed_step
from imrag.training.rollouts import Episode, Rollouts, describe
from imrag.types import Example, Transition

# The rows' layout depends on these, and our own keys set them.
_FIXED = {"num_generations", "num_iterations", "generation_batch_size", "steps_per_generation", "shuffle_dataset"}
_FIXED |= {"per_device_train_batch_size", "gradient_accumulation_steps", "max_steps", "logging_steps", "output_dir"}
_LOGGED = {"loss": "policy_loss", "frac_reward_zero_std": "flat_groups", "grad_norm": "grad_norm", "entropy": "entropy"}


@dataclass(frozen=True, kw_only=True)
class TRLGRPO(Settings):
    """TRL's `GRPOTrainer`, for a decoder-only Questioner."""

    name: ClassVar[str] = "TRL's GRPO"

    discount: Fraction = 1.0
    trl: dict[str, Any] = field(default_factory=dict)
    """More fields of TRL's `GRPOConfig`, as in `+algorithm.trl.use_vllm=true`."""

    def __post_init__(self) -> None:
        from trl.trainer.grpo_config import GRPOConfig

        check_group_size(self.samples_per_question)
        if self.questions_per_step % ranks.world_size():
            raise ConfigError("with algorithm=trl_grpo, algorithm.questions_per_step must divide among the processes")
        for key in self.trl.keys() - {known.name for known in fields(GRPOConfig)}:
            raise ConfigError(f"algorithm.trl.{key} is not a field of TRL's GRPOConfig")
        for key in self.trl.keys() & _FIXED:
            raise ConfigError(f"algorithm.trl.{key} follows from the other keys of algorithm, and cannot be set")


def reinforce_with_trl(
    rollouts: Rollouts,
    settings: TRLGRPO,
    *,
    train: Sequence[Example],
    validation: Sequence[Example],
    seed: int,
    work: Path,
    out: Path,
) -> Progress:
    """Does what `reinforce` does. TRL trains a copy of the policy, whose weights come back after each step."""
    from trl.trainer.grpo_trainer import GRPOTrainer

    policy = cast(Questioner, rollouts.policy).language_model
    checkpoint = ranks.on_main(lambda: checkpoints.latest(work))
    state = Progress() if checkpoint is None else Progress(**read_json(checkpoint / "progress.json"))
    monitor = Monitor(policy, rollouts, settings, validation, work, out, state)
    trained = _copy_for_trl(policy, work / "start")
    bridge = _Bridge(monitor, trained, {example.question.id: example for example in train}, seed)
    steps = (questions_for_step(train, step, settings.questions_per_step, seed) for step in range(settings.steps))

    class Trainer(with_our_checkpoints(GRPOTrainer, trained, trained)):  # type: ignore[misc]
        def _generate_and_score_completions(self, inputs: Any) -> Any:
            scored = super()._generate_and_score_completions(inputs)
            bridge.advantages = scored["advantages"].tolist()
            return scored

    os.environ.setdefault("TRL_EXPERIMENTAL_SILENCE", "1")
    try:
        trainer = Trainer(
            model=trained.module,
            args=_config(settings, bridge, work, seed),
            train_dataset=Dataset.from_dict({"prompt": [e.question.id for step in steps for e in step]}),
            reward_funcs=_summed_reward,
            rollout_func=bridge.roll_out,
            processing_class=policy.tokenizer.inner,
            callbacks=[bridge],
        )
    except (ImportError, ValueError) as error:
        raise ConfigError(f"algorithm=trl_grpo: TRL refuses these settings: {first_line(error)}") from error
    with monitor.following():
        with interrupts.deferred() as stop:
            run_resumably(trainer, checkpoint, stop)
        policy.assign(trained.weights())
    return state


def _copy_for_trl(policy: LanguageModel, folder: Path) -> LanguageModel:
    """TRL takes its reference policy from the model's folder, or from an adapter that is called "default"."""
    from peft import PeftModel

    if ranks.is_main() and not folder.exists():
        with atomic(folder) as temporary:
            save_pretrained(policy, temporary)
    ranks.barrier()
    if policy.adapter is None:
        module = type(policy.module).from_pretrained(folder, dtype=policy.module.dtype)
    else:
        base = policy.module.get_base_model()
        # Our config has no dropout, which TRL turns off only where it is a layer.
        fresh = type(base).from_pretrained(policy.name, config=copy.deepcopy(base.config), dtype=base.dtype)
        module = PeftModel.from_pretrained(fresh, folder, is_trainable=True)
    return LanguageModel(module, policy.tokenizer, policy.hardware, policy.adapter and "default")


def _config(settings: TRLGRPO, bridge: "_Bridge", work: Path, seed: int) -> Any:
    from trl.trainer.grpo_config import GRPOConfig

    policy, group = bridge.monitor.policy, settings.samples_per_question * bridge.slots
    own_rows = settings.questions_per_step // ranks.world_size() * group
    micro_batch = max(size for size in range(1, settings.micro_batch_size + 1) if own_rows % size == 0)
    ours: dict[str, Any] = common_arguments(work, policy.device, seed) | {
        "max_steps": settings.steps,
        "num_generations": group,
        "per_device_train_batch_size": micro_batch,
        "gradient_accumulation_steps": own_rows // micro_batch,
        "shuffle_dataset": False,
        "max_completion_length": bridge.questioner.max_new_tokens,
        "generation_kwargs": {"eos_token_id": sorted(policy.end_ids)} if not settings.trl.get("use_vllm") else None,
        "temperature": settings.temperature,
        "beta": settings.kl_coef,
        "epsilon": settings.clip,
        "learning_rate": settings.learning_rate,
        "lr_scheduler_type": "linear" if settings.anneal else "constant",
        "max_grad_norm": settings.max_grad_norm,
        "save_steps": settings.save_every,
        "bf16": policy.hardware.trains_in_bf16,
        "activation_checkpointing": policy.module.is_activation_checkpointing,
    }
    ours |= settings.trl
    return GRPOConfig(**ours)


def _summed_reward(episode_return: list[float], **_: Any) -> list[float]:
    return episode_return


class _Bridge(TrainerCallback):
    """Plays the episodes that TRL asks for, and reports its steps to the monitor."""

    def __init__(self, monitor: Monitor, trained: LanguageModel, examples: dict[str, Example], seed: int) -> None:
        self.monitor, self._trained, self._examples, self._seed = monitor, trained, examples, seed
        rules = monitor.rollouts.environment
        self.questioner = cast(Questioner, monitor.rollouts.policy)
        self.slots = rules.max_rounds - (not rules.writes_first_query) + rules.acts_at_cap
        end = (min(trained.end_ids),)
        self._empty = Transition(prompt_ids=end, action_ids=end, log_probs=(0.0,))
        self._episodes: list[Episode] = []
        self.advantages: list[float] = []

    def roll_out(self, prompts: list[str], trainer: Any) -> dict[str, Any]:
        """This is TRL's `rollout_func`. A prompt is a question's id, already repeated for each of its rows."""
        settings = self.monitor.settings
        seed_step(self._seed, trainer.state.global_step)
        self.questioner.sampler = lambda asked: self._generate(trainer, asked) or []
        try:
            examples = [self._examples[id_] for id_ in prompts[:: self.slots]]
            self._episodes = self.monitor.rollouts.play(examples, settings.temperature)
        finally:
            self.questioner.sampler = None
        while self._generate(trainer, []) is not None:
            pass
        rows = [row for e in self._episodes for row in [*e.transitions, *[self._empty] * self.slots][: self.slots]]
        return {
            "prompt_ids": [list(row.prompt_ids) for row in rows],
            "completion_ids": [list(row.action_ids) for row in rows],
            "logprobs": [list(row.log_probs) for row in rows] if trainer.use_vllm else None,
            "env_mask": [[int(row is not self._empty)] * len(row.action_ids) for row in rows],
            "episode_return": [
                e.discounted_return(settings.discount) for e in self._episodes for _ in range(self.slots)
            ],
        }

    def _generate(self, trainer: Any, prompts: list[Ids]) -> list[Transition] | None:
        """TRL's engines need all ranks to ask together, for as many rows each. Returns None once none has any."""
        if not (most := max(ranks.gather(len(prompts)))):
            return None
        padded = [*prompts, *[self._empty.prompt_ids] * (most - len(prompts))]
        actions, log_probs, *_ = trainer._generate_single_turn(list(map(list, padded)), None, {}, 1)
        return [
            Transition(prompt_ids=prompt, action_ids=tuple(action), log_probs=tuple(log_probs[n]) if log_probs else ())
            for n, (prompt, action) in enumerate(zip(prompts, actions, strict=False))
        ]

    def on_log(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        logs, settings = kwargs["logs"], self.monitor.settings
        if "loss" not in logs:
            return
        self.monitor.policy.assign(self._trained.weights())
        episodes = [episode for share in ranks.gather(self._episodes) for episode in share]
        actions = [transition for episode in episodes for transition in episode.transitions]
        metrics = describe(episodes, settings.discount) | {ours: logs[name] for name, ours in _LOGGED.items()}
        # TRL's KL is for a token, and ours for an action.
        metrics["kl"] = logs.get("kl", 0.0) * sum(len(t.action_ids) for t in actions) / max(1, len(actions))
        if not all(map(math.isfinite, (logs["loss"], logs["grad_norm"]))):
            raise TrainingError(f"the loss is not finite at step {state.global_step}; lower algorithm.learning_rate")
        judged = list(zip(self._episodes, self.advantages[:: self.slots], strict=True))
        groups = [
            judged[n : n + settings.samples_per_question] for n in range(0, len(judged), settings.samples_per_question)
        ]
        group = max(groups, key=lambda pairs: any(gain for _, gain in pairs))
        self.monitor.end_step(metrics, {episode: [gain] * len(episode.transitions) for episode, gain in group})

    def on_save(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        """This runs before the checkpoint is marked whole."""
        if ranks.is_main():
            write_json(
                checkpoints.path_for(self.monitor.work, state.global_step) / "progress.json", asdict(self.monitor.state)
            )
        self.monitor.after_checkpoint()
