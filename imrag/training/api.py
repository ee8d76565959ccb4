"""`imrag.train`: trains a policy in an environment. The stages of `imrag train` run on the same code."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

from pydantic import NonNegativeInt, PositiveFloat

from imrag.data.splits import Splits, fingerprint, labels_of, training_examples
from imrag.environment import Environment
from imrag.errors import ConfigError, DataError
from imrag.loading.new_runs import node_of, saving_run
from imrag.protocols import Policy, RewardMix
from imrag.reasoner.cascade import Drafts
from imrag.reasoner.planner import Planner
from imrag.reasoner.questioner import Questioner
from imrag.runtime import progress
from imrag.training.learner import Settings
from imrag.training.monitor import Progress
from imrag.training.ppo import PPO
from imrag.training.reinforcement import disputed, reinforce
from imrag.training.rollouts import Rollouts
from imrag.training.supervised.mixing import mixed
from imrag.training.supervised.warm_up import WarmUp
from imrag.training.trl_grpo import TRLGRPO, reinforce_with_trl


def train(
    policy: Policy,
    environment: Environment,
    algorithm: Settings | WarmUp | None = None,
    *,
    out: str | PathLike[str] | None = None,
    seed: int = 0,
    **options: Any,
) -> dict[str, Any]:
    """Trains a Questioner in place on `data.train`, by default with PPO, and returns a summary.

    `out` becomes a run folder, and the same call resumes there. `options` are the keys of `stages.ppo`.
    """
    if not isinstance(policy, Questioner):
        raise ConfigError(f"only a Questioner has weights to train, and {type(policy).__name__} is none")
    algorithm, training = algorithm or PPO(), Reinforcement(**options)
    if isinstance(algorithm, WarmUp):
        examples = training_examples(environment.data, with_gold_text=True)
    else:
        training.check(policy, environment, algorithm)
    with tempfile.TemporaryDirectory() as scratch:
        folder, name = Path(out or scratch).expanduser(), "warmup" if isinstance(algorithm, WarmUp) else "ppo"
        settings = {
            "algorithm": node_of(algorithm),
            "seed": seed,
            "train": fingerprint(environment.data.train),
            **options,
        }
        with saving_run(folder, name, policy, environment, environment.parts, settings) as stage:
            if isinstance(algorithm, WarmUp):
                stage.summary |= algorithm.fit(policy, environment.retriever, examples, seed, stage.out, stage.work)
            else:
                stage.summary |= training.fit(policy, environment, algorithm, seed, stage.out, stage.work)
    return stage.summary


@dataclass(frozen=True, kw_only=True)
class Reinforcement:
    """Trains the Questioner by `algorithm`."""

    drafts: bool = True
    """A Planner is paid for the answer that its notes give, so that the Answerer's model never runs."""
    screen: dict[str, NonNegativeInt] | None = None
    """Samples so many questions of each benchmark first, and trains on those whose samples earn differently."""
    validate: bool = False
    """Keeps the checkpoint with the best return on the validation slice, not the last."""
    pay_at_end: bool = False
    """Holds every reward back to an episode's last action."""
    stop_at_progress: PositiveFloat | None = None
    """With a fixed number of rounds, ends an episode once the Progress Tracker has paid this much."""
    seed: NonNegativeInt | None = None
    """Replaces the run's seed, so that a sweep over it shares the stages before."""

    def pays_drafts(self, policy: Policy) -> bool:
        return self.drafts and isinstance(policy, Planner)

    def check(self, policy: Questioner, environment: Environment, algorithm: Settings) -> None:
        rewards = environment.rewards
        if not rewards.terms:
            raise ConfigError("PPO needs a reward; choose one with reward=NAME, or set stages.ppo.enabled=false")
        if (
            rewards.needs("answers")
            and environment.answerer is None
            and not (policy.gives_answers or self.pays_drafts(policy))
        ):
            raise ConfigError("the reward scores answers, but answerer=none; add reward=retrieval")
        if self.stop_at_progress and (environment.learned_stopping or "progress" not in rewards.terms):
            raise ConfigError(
                "stages.ppo.stop_at_progress needs reward.progress and agent.learned_stopping=false, "
                "or stopping would never be sampled where it is right"
            )
        if isinstance(algorithm, TRLGRPO) and policy.language_model.encoder_decoder:
            raise ConfigError("algorithm=trl_grpo needs a decoder-only model in questioner.model")
        if isinstance(algorithm, TRLGRPO) and policy.gives_answers:
            raise ConfigError("TRL's sampler has no stop strings or turns; train a conversation with algorithm=grpo")
        _check_questions(environment.data, rewards)
        if self.screen is not None:
            mixed(environment.data.train, self.screen)

    def fit(
        self, policy: Questioner, environment: Environment, algorithm: Settings, seed: int, out: Path, work: Path
    ) -> dict[str, Any]:
        if self.pays_drafts(policy):
            environment = replace(environment, answerer=Drafts())
        rollouts = Rollouts(policy, environment, self.stop_at_progress, self.pay_at_end)
        examples, validation = environment.data.train, environment.data.validation if self.validate else ()
        if self.screen is not None:
            # The other stages take their questions from the start, so these are new where any are left.
            examples = disputed(rollouts, mixed(examples[::-1], self.screen), algorithm, seed, work / "screening")
        run: Callable[..., Progress] = reinforce_with_trl if isinstance(algorithm, TRLGRPO) else reinforce
        seed = seed if self.seed is None else self.seed
        state = run(rollouts, algorithm, train=examples, validation=validation, seed=seed, work=work, out=out)
        return {"questions": len(examples), "steps": state.step, "best_step": state.best_step}


def _check_questions(data: Splits, rewards: RewardMix) -> None:
    if data.train and not rewards.needs("labels"):
        return
    if rewards.needs("gold") and (bare := [e for e in data.train if e.labels and not e.labels.keys]):
        raise DataError(
            f"data.train: question {bare[0].question.id} names no gold passage, which the reward needs; "
            "experiment=own_answers, reward=answer_probability and reward=outcome need none"
        )
    with_gold_text = rewards.needs("gold_text")
    labels = labels_of(training_examples(data, with_gold_text=with_gold_text))
    labels_of(data.validation, with_gold_text=with_gold_text)
    if rewards.needs("triples") and (without := sum(not label.triples for label in labels)):
        if without == len(labels):
            raise DataError("data.train: the reward needs triples, such as 2WikiMultihopQA's 'evidences'; it has none")
        progress.warn(f"data.train: {without} of {len(labels)} questions have no triples, and earn nothing for them")
