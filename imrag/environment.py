"""Search as an environment over text, with `reset` and `step` in Gymnasium's manner."""

import random
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from os import PathLike
from typing import Any

from imrag.data.splits import Splits, labels_of
from imrag.errors import ConfigError
from imrag.index.corpus import Corpus
from imrag.loading.parts import Parts
from imrag.loading.saved_runs import open_run
from imrag.protocols import Action, Answering, Policy, Refiner, RewardMix
from imrag.reasoner.actions import parse
from imrag.refiners.passthrough import PassThrough
from imrag.retrieval.search_loop import SearchLoop
from imrag.types import Example, Labels, Monologue, Payout, StopReason

_OWN_ANSWER = re.compile(r"(?:thought:\s*(?P<note>.*?)\s*)?answer:\s*(?P<answer>.+)", re.IGNORECASE | re.DOTALL)
_NO_LABELS = Labels(answer="", supporting_facts=(), gold=())


@dataclass(kw_only=True)
class Environment(SearchLoop):
    """A Retriever, a Refiner and rewards. A policy sees monologues, and never the labels that pay it."""

    refiner: Refiner = field(default_factory=PassThrough)
    answerer: Answering | None = None
    rewards: RewardMix = field(default_factory=lambda: RewardMix({}))
    data: Splits = field(default_factory=lambda: Splits(train=(), validation=(), eval=(), everything=()))
    corpus: Corpus | None = None
    parts: Parts | None = None
    """The run that it was loaded from, if any."""

    def __post_init__(self) -> None:
        self._random = random.Random()
        self._episode: tuple[Example, Monologue] | None = None
        self._paid = 0.0

    @classmethod
    def load(
        cls,
        run: str | PathLike[str] = "pretrained",
        *,
        train: str | PathLike[str] | Sequence[str | PathLike[str]] | None = None,
        eval: str | PathLike[str] | None = None,
        index: str | PathLike[str] | None = None,
        checkpoint: str | None = None,
        settings: Mapping[str, Any] | None = None,
    ) -> "Environment":
        """Takes a run's parts and rewards, and its data unless files are given. `settings` has the command's keys."""
        parts = open_run(run, train=train, eval=eval, index=index, checkpoint=checkpoint, settings=settings or {})
        return cls.around(parts.agent(), rewards=parts.rewards, data=parts.data, corpus=parts.corpus, parts=parts)

    @classmethod
    def around(cls, agent: object, **others: Any) -> "Environment":
        """Returns the environment in which an agent's Questioner acts."""
        if not isinstance(agent, SearchLoop):
            raise ConfigError(f"{type(agent).__name__} has no Questioner that searches in rounds, as agent=im_rag has")
        return cls(**{setting.name: getattr(agent, setting.name) for setting in fields(SearchLoop)} | others)

    @property
    def questioner(self) -> Policy:
        """The policy that came with the run."""
        if self.parts is None:
            raise ConfigError("only an environment from Environment.load comes with a Questioner")
        return self.parts.questioner

    def reset(self, *, seed: int | None = None, options: Mapping[str, Any] | None = None) -> tuple[str, dict[str, Any]]:
        """Begins an episode on `options["example"]`, or on a random training question."""
        if seed is not None:
            self._random.seed(seed)
        example = (options or {}).get("example")
        if example is None and not self.data.train:
            raise ConfigError("there are no training questions to draw from; pass options={'example': EXAMPLE}")
        example = example or self._random.choice(self.data.train)
        (monologue,) = self.start([example.question])
        self._episode, self._paid = (example, monologue), 0.0
        return observe(monologue), {"monologue": monologue}

    def step(self, action: str | Action) -> tuple[str, float, bool, bool, dict[str, Any]]:
        """Takes "search: QUERY", "answer: TEXT" or "answer now", each optionally after "thought: NOTE".

        Returns the observation, the reward, `terminated`, `truncated` and `info`.
        """
        if self._episode is None or self._episode[1].stop is not None:
            raise ConfigError("no episode is under way; call reset first")
        example, monologue = self._episode
        self.advance([monologue], [read_action(action) if isinstance(action, str) else action])
        if ended := not self.unfinished([monologue]):
            self.answer([monologue])
        (payouts,) = self.pay([monologue], [example])
        earned = {name: payout.total if ended else sum(payout.rounds) for name, payout in payouts.items()}
        reward, self._paid = sum(earned.values()) - self._paid, sum(earned.values())
        truncated = monologue.stop is StopReason.MAX_ROUNDS
        info = {"monologue": monologue, "earned": earned}
        return observe(monologue), reward, ended and not truncated, truncated, info

    def labels(self, examples: Sequence[Example]) -> list[Labels]:
        return labels_of(examples) if self.rewards.needs("labels") else [e.labels or _NO_LABELS for e in examples]

    def pay(self, monologues: Sequence[Monologue], examples: Sequence[Example]) -> list[dict[str, Payout]]:
        return self.rewards(monologues, self.labels(examples))


@dataclass(frozen=True)
class TextPolicy:
    """Makes a policy of a function from an observation to an action."""

    function: Callable[[str], str]

    def act(self, monologues: Sequence[Monologue], temperature: float = 0.0) -> list[Action]:
        return [read_action(self.function(observe(monologue))) for monologue in monologues]


def observe(monologue: Monologue) -> str:
    """Returns the monologue so far. Each entry takes one line, so that no passage can pose as another entry."""
    entries = [("question", monologue.question.text)]
    for round_ in monologue.rounds:
        entries += [("search", round_.query), *(("found", str(p)) for p in round_.kept), ("thought", round_.note)]
    return "\n".join(f"{label}: {' '.join(text.split())}" for label, text in entries if text)


def read_action(text: str) -> Action:
    action = parse(text)
    if not action.valid and (own := _OWN_ANSWER.fullmatch(text.strip())):
        return Action(answer=own["answer"], note=own["note"] or "")
    return replace(action, note=action.thought)
