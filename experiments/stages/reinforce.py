"""The stage that trains the Questioner by reinforcement learning."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, cast

from pydantic import NonNegativeInt, PositiveFloat

from imrag.data.splits import Splits, fingerprint, labels_of, training_examples
from imrag.errors import ConfigError, DataError
from imrag.reasoner.cascade import Drafts
from imrag.reasoner.planner import Planner
from imrag.reasoner.questioner import Questioner
from imrag.runtime import progress
from imrag.training.mixing import mixed
from imrag.training.monitor import Progress
from imrag.training.reinforcement import disputed, reinforce
from imrag.training.rollouts import Environment, RewardMix
from imrag.training.trl_grpo import TRLGRPO, reinforce_with_trl

from ..runner.parts import Parts
from .inputs import has_trainable_questioner, search_inputs, searching_agent


@dataclass(frozen=True, kw_only=True)
class Reinforce:
    trains: ClassVar[str] = "questioner"
    needs_internals: ClassVar[str] = "questioner"

    use_refiner: bool = True
    stop_at_progress: PositiveFloat | None = None
    pay_at_end: bool = False
    validate: bool = True
    drafts: bool = False
    screen: dict[str, NonNegativeInt] | None = None
    seed: NonNegativeInt | None = None
    """It replaces the run's seed, so that a sweep over it shares the stages before."""

    def prepare(self, parts: Parts) -> dict[str, Any] | None:
        if not has_trainable_questioner(parts, refined=self.use_refiner):
            return None
        environment = self._environment(parts)
        if not environment.rewards.terms:
            raise ConfigError("PPO needs a reward; choose one with reward=NAME, or set stages.ppo.enabled=false")
        if environment.rewards.needs("answers") and environment.answerer is None:
            raise ConfigError("the reward scores answers, but answerer=none; add reward=retrieval")
        if self.stop_at_progress and (environment.agent.learned_stopping or "progress" not in parts.rewards.terms):
            raise ConfigError(
                "stages.ppo.stop_at_progress needs reward.progress and agent.learned_stopping=false, "
                "or stopping would never be sampled where it is right"
            )
        if isinstance(parts.algorithm, TRLGRPO) and cast(Questioner, parts.questioner).model.encoder_decoder:
            raise ConfigError("algorithm=trl_grpo needs a decoder-only Questioner, such as questioner=smollm2_lora")
        if environment.rewards.needs("notes") and not getattr(parts.questioner, "takes_notes", False):
            raise ConfigError("the reward reads notes; add questioner=notes agent=im_rag_notes")
        _check_questions(parts.data, environment.rewards)
        if self.screen is not None:
            mixed(parts.data.train, self.screen)
        return search_inputs(parts, refined=self.use_refiner) | {
            "algorithm": parts.config["algorithm"],
            "reward": parts.reward_terms(),
            "answerer": None if self._drafts(parts) else environment.answerer and parts.config["answerer"],
            **{group: parts.config[group] for group in parts.takes("reward")},
            "validation": fingerprint(parts.data.validation),
        }

    def _drafts(self, parts: Parts) -> bool:
        return self.drafts and isinstance(parts.questioner, Planner)

    def _environment(self, parts: Parts) -> Environment:
        answerer = (Drafts() if self._drafts(parts) else parts.answerer) if parts.rewards.needs("answers") else None
        return Environment(
            agent=searching_agent(parts, refined=self.use_refiner),
            rewards=parts.rewards,
            answerer=answerer,
            stop_at_progress=self.stop_at_progress,
            pay_at_end=self.pay_at_end,
            questioner=cast(Questioner, parts.questioner),
        )

    def run(self, parts: Parts, out: Path, work: Path) -> dict[str, Any]:
        train: Callable[..., Progress] = reinforce_with_trl if isinstance(parts.algorithm, TRLGRPO) else reinforce
        environment, examples = self._environment(parts), parts.data.train
        if self.screen is not None:
            # The other stages take their questions from the start, so these are new where any are left.
            candidates = mixed(examples[::-1], self.screen)
            examples = disputed(environment, candidates, parts.algorithm, parts.seed, work / "screening")
        state = train(
            cast(Questioner, parts.questioner).model,
            environment,
            parts.algorithm,
            train=examples,
            validation=parts.data.validation if self.validate else (),
            seed=parts.seed if self.seed is None else self.seed,
            work=work,
            out=out,
        )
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
