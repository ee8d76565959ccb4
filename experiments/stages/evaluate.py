"""This stage runs the agent on the questions and writes an evaluation's files."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from statistics import fmean
from typing import Any, ClassVar, Literal

from pydantic import PositiveInt

from imrag.data.splits import fingerprint
from imrag.errors import ConfigError, RunError
from imrag.evaluation.lines import Line, to_line
from imrag.evaluation.records import to_record
from imrag.evaluation.results import write_results
from imrag.models.identity import identity
from imrag.moved import with_first_paths
from imrag.runtime import progress, ranks
from imrag.runtime.chunks import in_chunks
from imrag.runtime.runs import flatten
from imrag.runtime.version import __version__
from imrag.types import Example

from ..runner.components import local_models
from ..runner.parts import Parts


@dataclass(frozen=True, kw_only=True)
class Evaluate:
    trains: ClassVar[None] = None

    split: Literal["eval", "validation"] = "eval"
    chunk_size: PositiveInt = 128

    def _examples(self, parts: Parts) -> Sequence[Example]:
        return parts.data.eval if self.split == "eval" else parts.data.validation

    def _groups(self, parts: Parts) -> list[str]:
        return ["agent", *parts.takes("agent"), *(["check"] if parts.check else [])]

    def prepare(self, parts: Parts) -> dict[str, Any] | None:
        if not self._examples(parts):
            raise ConfigError("there are no validation questions: set data.train and data.validation")
        parts.agent()
        groups = (*self._groups(parts), *parts.takes("reward"))
        inputs = {group: parts.config[group] for group in groups if group != "corpus"}
        rewards = {name: parts.config["reward"][name] for name in parts.rewards.terms}
        return inputs | {"reward": rewards, "corpus": parts.corpus.hash, "eval": fingerprint(self._examples(parts))}

    def run(self, parts: Parts, out: Path, work: Path) -> dict[str, Any]:
        agent, examples, corpus = parts.agent(), self._examples(parts), parts.corpus
        labelled = [(e.question, e.labels) for e in examples if e.labels is not None and e.labels.keys]
        covered = [len(corpus.gold(question, labels)) == len(labels.keys) for question, labels in labelled]
        covered = [] if corpus.remote else covered
        if not all(covered):
            progress.warn(f"the corpus holds every gold passage for only {fmean(covered):.1%} of the questions")

        def lines_for(chunk: Sequence[Example]) -> list[Line]:
            questions = [example.question for example in chunk]
            monologues = agent.run(questions)
            if [monologue.question for monologue in monologues] != questions:
                raise RunError("the agent must return one monologue for each question, in order")
            pairs = zip(monologues, chunk, strict=True)
            records = [to_record(*pair, parts.rewards, numbered=corpus.has_sentences) for pair in pairs]
            if parts.check:
                for record, verdict in zip(records, parts.check(monologues), strict=True):
                    record.support, record.supported = verdict.support, verdict.supported
            return list(map(to_line, records))

        lines = in_chunks(examples, lines_for, size=self.chunk_size, folder=work, label="Evaluation")
        used = {group: parts.config[group] for group in self._groups(parts)}
        versions = {key: identity(name) for key, name in local_models(used).items()}
        models = {
            key.removesuffix(".model"): {"name": name, "version": versions.get(key)}
            for key, name in flatten(used)
            if key.endswith(".model") and name
        }
        setting = {
            "corpus": corpus.name,
            "corpus_size": corpus.size,
            "corpus_hash": corpus.hash,
            "synthetic": parts.data.synthetic,
            "split": self.split,
            "agent": with_first_paths(parts.config["agent"]["_target_"]),
            "ceiling": bool(getattr(agent, "ceiling", False)),
            "scoring": sorted({example.labels.benchmark for example in examples if example.labels is not None}),
            "models": models,
            "seed": parts.seed,
            **({"precision": parts.models.hardware.describe()} if versions and parts.config.get("precision") else {}),
            "versions": {"imrag": __version__} | {name: version(name) for name in ("torch", "transformers", "bm25s")},
            "question_ids": [example.question.id for example in examples],
        }
        if ranks.is_main():
            coverage = fmean(covered) if covered else None
            write_results(out, lines, {"gold_coverage": coverage, "setting": setting}, examples)
        return {"questions": len(examples)}
