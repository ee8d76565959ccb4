"""The stages that train: warm-up, PPO and Answerer fine-tuning."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from imrag.chunks import in_chunks
from imrag.data.splits import fingerprint, labels_of, training_examples
from imrag.errors import ConfigError, DataError
from imrag.protocols import SearchingAgent
from imrag.ranges import Fraction
from imrag.reasoner.questioner import Questioner
from imrag.training.demonstrations import demonstrate
from imrag.training.reinforcement import reinforce
from imrag.training.rollouts import Environment
from imrag.training.supervised import Pair, Schedule, fine_tune
from imrag.types import Example

from .parts import Parts

CHUNK = 64


def search_inputs(parts: Parts, *, refined: bool) -> dict[str, Any]:
    """What decides the evidence that the agent gathers."""
    groups = [group for group in parts.takes("agent") if group != "answerer" and (refined or group != "refiner")]
    inputs = {group: parts.config[group] for group in groups} | {"agent": parts.agent_node(refined=refined)}
    return inputs | {"corpus": parts.corpus.hash, "train": fingerprint(parts.data.train)}


def _has_trainable_questioner(parts: Parts, *, refined: bool) -> bool:
    return (
        "questioner" in parts.takes("agent")
        and isinstance(parts.get("questioner"), Questioner)
        and isinstance(parts.agent(refined=refined, answering=False), SearchingAgent)
    )


def _check_agent_acts(agent: SearchingAgent) -> None:
    if agent.max_rounds == 1 and not agent.writes_first_query:
        raise ConfigError("with agent.max_rounds=1 the Questioner never acts; set agent.writes_first_query=true")


@dataclass(frozen=True, kw_only=True)
class Warmup(Schedule):
    trains: ClassVar[str] = "questioner"
    needs_internals: ClassVar[str] = "questioner"

    use_refiner: bool = True
    late_share: Fraction = 1.0
    variation: Fraction = 0.25

    def prepare(self, parts: Parts) -> dict[str, Any] | None:
        if not _has_trainable_questioner(parts, refined=self.use_refiner):
            return None
        _check_agent_acts(parts.agent(refined=self.use_refiner, answering=False))
        training_examples(parts.data, with_gold_text=True)
        return search_inputs(parts, refined=self.use_refiner)

    def run(self, parts: Parts, out: Path, work: Path) -> dict[str, Any]:
        agent, questioner = parts.agent(refined=self.use_refiner, answering=False), parts.get("questioner")
        pairs = in_chunks(
            parts.data.train,
            lambda chunk: demonstrate(
                chunk, agent, questioner, late_share=self.late_share, variation=self.variation, seed=parts.seed
            ),
            size=CHUNK,
            folder=work / "examples",
            label="Example monologues",
        )
        curves = out / "tensorboard"
        loss = fine_tune(questioner.model, pairs, self, seed=parts.seed, work=work, curves=curves, label="Warm-up")
        return {"examples": len(pairs), "loss": loss}


@dataclass(frozen=True, kw_only=True)
class Reinforce:
    trains: ClassVar[str] = "questioner"
    needs_internals: ClassVar[str] = "questioner"

    use_refiner: bool = True
    stop_at_progress: PositiveFloat | None = None
    pay_at_end: bool = False
    validate: bool = True
    seed: NonNegativeInt | None = None
    """In place of the run's, so that a sweep over it shares the stages before."""

    def prepare(self, parts: Parts) -> dict[str, Any] | None:
        if not _has_trainable_questioner(parts, refined=self.use_refiner):
            return None
        environment = self._environment(parts)
        _check_agent_acts(environment.agent)
        if not environment.rewards.terms:
            raise ConfigError("PPO needs a reward; choose one with reward=NAME, or set stages.ppo.enabled=false")
        if environment.rewards.needs("answers") and environment.answerer is None:
            raise ConfigError("the reward scores answers, but answerer=none; add reward=retrieval")
        if self.stop_at_progress and (environment.agent.learned_stopping or "progress" not in parts.rewards.terms):
            raise ConfigError(
                "stages.ppo.stop_at_progress needs reward.progress and agent.learned_stopping=false, "
                "or stopping would never be sampled where it is right"
            )
        parts.get("algorithm")
        if environment.rewards.needs("gold") and (
            bare := [e for e in parts.data.train if e.labels and not e.labels.keys]
        ):
            raise DataError(
                f"data.train: question {bare[0].question.id} names no gold passage, which the reward needs; "
                "experiment=own_answers, reward=answer_probability and reward=outcome need none"
            )
        with_gold_text = environment.rewards.needs("gold_text")
        training_examples(parts.data, with_gold_text=with_gold_text)
        labels_of(parts.data.validation, with_gold_text=with_gold_text)
        return search_inputs(parts, refined=self.use_refiner) | {
            "algorithm": parts.config["algorithm"],
            "reward": parts.reward_terms(),
            "answerer": environment.answerer and parts.config["answerer"],
            **{group: parts.config[group] for group in parts.takes("reward")},
            "validation": fingerprint(parts.data.validation),
        }

    def _environment(self, parts: Parts) -> Environment:
        return Environment(
            agent=parts.agent(refined=self.use_refiner, answering=False),
            rewards=parts.rewards,
            answerer=parts.get("answerer") if parts.rewards.needs("answers") else None,
            stop_at_progress=self.stop_at_progress,
            pay_at_end=self.pay_at_end,
        )

    def run(self, parts: Parts, out: Path, work: Path) -> dict[str, Any]:
        state = reinforce(
            parts.get("questioner").model,
            self._environment(parts),
            parts.get("algorithm"),
            train=parts.data.train,
            validation=parts.data.validation if self.validate else (),
            seed=parts.seed if self.seed is None else self.seed,
            work=work,
            out=out,
        )
        return {"steps": state.step, "best_step": state.best_step}


@dataclass(frozen=True, kw_only=True)
class TuneAnswerer(Schedule):
    trains: ClassVar[str] = "answerer"

    use_refiner: bool = True
    monologues: PositiveInt | None = None

    def prepare(self, parts: Parts) -> dict[str, Any] | None:
        if "answerer" not in parts.takes("agent") or not hasattr(parts.get("answerer"), "target"):
            return None
        self._agent(parts)
        training_examples(parts.data, with_gold_text=False)
        return search_inputs(parts, refined=self.use_refiner) | {"answerer": parts.config["answerer"]}

    def _agent(self, parts: Parts) -> Any:
        # Only the evidence is wanted here, but an agent that does not search cannot run without answering.
        return parts.agent(refined=self.use_refiner, answering="retriever" not in parts.takes("agent"))

    def run(self, parts: Parts, out: Path, work: Path) -> dict[str, Any]:
        agent, answerer = self._agent(parts), parts.get("answerer")

        def pairs_for(examples: Sequence[Example]) -> list[Pair]:
            monologues = agent.run([example.question for example in examples])
            return [
                (answerer.prompt(monologue).ids, answerer.target(labels.answer))
                for monologue, labels in zip(monologues, labels_of(examples), strict=True)
            ]

        examples = parts.data.train[: self.monologues]
        pairs = in_chunks(examples, pairs_for, size=CHUNK, folder=work / "examples", label="Monologues")
        curves = out / "tensorboard"
        loss = fine_tune(answerer.model, pairs, self, seed=parts.seed, work=work, curves=curves, label="Answerer")
        return {"examples": len(pairs), "loss": loss}
