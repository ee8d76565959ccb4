"""The stage that trains the Questioner by reinforcement learning."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, cast

from imrag.data.splits import fingerprint
from imrag.environment import Environment
from imrag.loading.parts import Parts
from imrag.reasoner.questioner import Questioner
from imrag.training.api import Reinforcement

from .inputs import has_trainable_questioner, search_inputs


@dataclass(frozen=True, kw_only=True)
class Reinforce(Reinforcement):
    trains: ClassVar[str] = "questioner"
    needs_internals: ClassVar[str] = "questioner"

    use_refiner: bool = True
    """With false, the stage's searches skip the Refiner."""

    def prepare(self, parts: Parts) -> dict[str, Any] | None:
        if not has_trainable_questioner(parts):
            return None
        environment = self._environment(parts)
        self.check(cast(Questioner, parts.questioner), environment, parts.algorithm)
        return search_inputs(parts, refined=self.use_refiner) | {
            "algorithm": parts.config["algorithm"],
            "reward": parts.reward_terms(),
            "answerer": environment.answerer and parts.config["answerer"],
            **{group: parts.config[group] for group in parts.takes("reward")},
            "validation": fingerprint(parts.data.validation),
        }

    def _environment(self, parts: Parts) -> Environment:
        answering = parts.rewards.needs("answers") and not self.pays_drafts(parts.questioner)
        agent = parts.agent(refined=self.use_refiner, answering=answering)
        return Environment.around(agent, rewards=parts.rewards, data=parts.data)

    def run(self, parts: Parts, out: Path, work: Path) -> dict[str, Any]:
        questioner = cast(Questioner, parts.questioner)
        return self.fit(questioner, self._environment(parts), parts.algorithm, parts.seed, out, work)
