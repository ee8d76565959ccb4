"""This stage runs the agent on the questions and writes an evaluation's files."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Literal

from pydantic import PositiveInt

from imrag.data.splits import fingerprint
from imrag.errors import ConfigError
from imrag.evaluation import overlap
from imrag.evaluation.perturbations import GIVEN_NAMES, Change, changed
from imrag.evaluation.running import CHUNK_SIZE, Evaluation
from imrag.loading.components import local_models
from imrag.loading.parts import Parts
from imrag.models.identity import identity
from imrag.runtime import ranks
from imrag.runtime.files import write_json
from imrag.runtime.hub import run_folder
from imrag.runtime.runs import Run, flatten
from imrag.types import Example


@dataclass(frozen=True, kw_only=True)
class Evaluate:
    """Scores the agent."""

    trains: ClassVar[None] = None

    split: Literal["eval", "validation"] = "eval"
    chunk_size: PositiveInt = CHUNK_SIZE
    """Questions between saves."""
    change: Change | None = None
    """A perturbation of the questions, for robustness and fairness."""
    _originals: dict[str, str] = field(default_factory=dict, init=False)
    """These are the questions' texts before the change, by which a report pairs them."""

    def _examples(self, parts: Parts) -> Sequence[Example]:
        return parts.data.eval if self.split == "eval" else parts.data.validation

    def _groups(self, parts: Parts) -> list[str]:
        return ["agent", *parts.takes("agent"), *(["check"] if parts.check else [])]

    def _change_data(self, parts: Parts, change: Change) -> None:
        """The corpus and every component are then built from the changed data, so no other stage may share them."""
        if len(parts.config["stages"]) > 1:
            raise ConfigError("stages.eval.change is for `imrag eval`; train first, and give it run=DIR")
        self._originals.update({example.question.id: example.question.text for example in self._examples(parts)})
        parts.data = changed(parts.data, self.split, change)
        if change in GIVEN_NAMES and parts.corpus.name not in ("pooled", "distractor"):
            raise ConfigError(
                f"stages.eval.change={change} rewrites passages, so it needs corpus=pooled or corpus=distractor, "
                "and no index or server"
            )

    def prepare(self, parts: Parts) -> dict[str, Any] | None:
        if self.change:
            self._change_data(parts, self.change)
        if not self._examples(parts):
            raise ConfigError("there are no validation questions: set data.train and data.validation")
        parts.agent()
        groups = (*self._groups(parts), *parts.takes("reward"))
        inputs = {group: parts.config[group] for group in groups if group != "corpus"}
        rewards = {name: parts.config["reward"][name] for name in parts.rewards.terms}
        return inputs | {"reward": rewards, "corpus": parts.corpus.hash, "eval": fingerprint(self._examples(parts))}

    def _overlap(self, parts: Parts, out: Path) -> dict[str, int]:
        run, hashes = Run(Path(parts.config["out"]).expanduser()), overlap.hashes_of(parts.data)
        trained = run.exists and any(map(run.finished, run.training_stages()))
        if parts.config["run"] is not None and parts.config["checkpoint"] != "untrained":
            earlier = overlap.saved_hashes(Run(run_folder(parts.config["run"])).stage("eval")) or hashes
            hashes = {name: [*earlier[name], *own * trained] for name, own in hashes.items()}
        elif not trained:
            return {}
        if trained:
            write_json(out / overlap.FILE, hashes)
        asked = (self._originals.get(e.question.id, e.question.text) for e in self._examples(parts))
        seen = overlap.count_seen(asked, hashes, validating=self.split == "validation")
        return {"seen_in_training": seen} if seen else {}

    def run(self, parts: Parts, out: Path, work: Path) -> dict[str, Any]:
        agent, examples = parts.agent(), self._examples(parts)
        used = {group: parts.config[group] for group in self._groups(parts)}
        versions = {key: identity(name) for key, name in local_models(used).items()}
        models = {
            key.removesuffix(".model"): {"name": name, "version": versions.get(key)}
            for key, name in flatten(used)
            if key.endswith(".model") and name
        }
        retriever = parts.retriever if "retriever" in used else None
        setting = {
            "synthetic": parts.data.synthetic,
            "split": self.split,
            "agent": parts.config["agent"]["_target_"],
            "ceiling": any(getattr(part, "ceiling", False) for part in (agent, retriever)),
            "models": models,
            "seed": parts.seed,
            **({"precision": parts.models.hardware.describe()} if versions and parts.config.get("precision") else {}),
        }
        if self.change:
            setting |= {"change": self.change, "originals": [self._originals[e.question.id] for e in examples]}
        extra = {**(self._overlap(parts, out) if ranks.is_main() else {}), "setting": setting}
        evaluation = Evaluation(agent, parts.corpus, parts.rewards, parts.check, self.chunk_size)
        return {"questions": len(examples), "seconds_per_question": evaluation.write(examples, out, work, extra)}
