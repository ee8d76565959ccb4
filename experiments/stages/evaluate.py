"""This stage runs the agent on the questions and writes an evaluation's files."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from statistics import fmean
from typing import Any, ClassVar, Literal

from pydantic import PositiveInt

from imrag.data.splits import fingerprint
from imrag.errors import ConfigError, RunError
from imrag.evaluation import overlap
from imrag.evaluation.changes import GIVEN_NAMES, Change, changed
from imrag.evaluation.lines import Line, to_line
from imrag.evaluation.records import to_record
from imrag.evaluation.results import write_results
from imrag.models.identity import identity
from imrag.moved import with_first_paths
from imrag.runtime import progress, ranks
from imrag.runtime.chunks import in_chunks
from imrag.runtime.files import write_json
from imrag.runtime.hub import run_folder
from imrag.runtime.runs import Run, flatten
from imrag.runtime.version import __version__
from imrag.types import Example

from ..runner.components import local_models
from ..runner.parts import Parts


@dataclass(frozen=True, kw_only=True)
class Evaluate:
    trains: ClassVar[None] = None

    split: Literal["eval", "validation"] = "eval"
    chunk_size: PositiveInt = 128
    change: Change | None = None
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
        agent, examples, corpus = parts.agent(), self._examples(parts), parts.corpus
        labelled = [(e.question, e.labels) for e in examples if e.labels is not None and e.labels.keys]
        covered = [len(corpus.gold(question, labels)) == len(labels.keys) for question, labels in labelled]
        covered = [] if corpus.remote else covered
        if not all(covered):
            progress.warn(f"the corpus holds every gold passage for only {fmean(covered):.1%} of the questions")

        def lines_for(chunk: Sequence[Example]) -> list[Line]:
            questions = [example.question for example in chunk]
            started = time.perf_counter()
            monologues = agent.run(questions)
            each = (time.perf_counter() - started) / len(questions)
            if [monologue.question for monologue in monologues] != questions:
                raise RunError("the agent must return one monologue for each question, in order")
            pairs = zip(monologues, chunk, strict=True)
            records = [to_record(*pair, parts.rewards, numbered=corpus.has_sentences) for pair in pairs]
            if parts.check:
                for record, verdict in zip(records, parts.check(monologues), strict=True):
                    record.support, record.supported = verdict.support, verdict.supported
            return [to_line(record) | {"seconds": each} for record in records]

        seconds: list[float | None] = []

        def untimed(lines: Iterator[Line]) -> Iterator[Line]:
            """Times are saved with each chunk and in the stage's summary, so that the results repeat to the byte."""
            for line in lines:
                seconds.append(line.pop("seconds", None))
                yield line

        lines = in_chunks(examples, lines_for, size=self.chunk_size, folder=work, label="Evaluation")
        used = {group: parts.config[group] for group in self._groups(parts)}
        versions = {key: identity(name) for key, name in local_models(used).items()}
        models = {
            key.removesuffix(".model"): {"name": name, "version": versions.get(key)}
            for key, name in flatten(used)
            if key.endswith(".model") and name
        }
        retriever = parts.retriever if "retriever" in used else None
        setting = {
            "corpus": corpus.name,
            "corpus_size": corpus.size,
            "corpus_hash": corpus.hash,
            "synthetic": parts.data.synthetic,
            "split": self.split,
            "agent": with_first_paths(parts.config["agent"]["_target_"]),
            "ceiling": any(getattr(part, "ceiling", False) for part in (agent, retriever)),
            "scoring": sorted({"own" if e.labels.own else e.labels.benchmark for e in examples if e.labels}),
            "models": models,
            "seed": parts.seed,
            **({"precision": parts.models.hardware.describe()} if versions and parts.config.get("precision") else {}),
            "versions": {"imrag": __version__} | {name: version(name) for name in ("torch", "transformers", "bm25s")},
            "question_ids": [example.question.id for example in examples],
        }
        if self.change:
            setting |= {"change": self.change, "originals": [self._originals[e.question.id] for e in examples]}
        if ranks.is_main():
            coverage = fmean(covered) if covered else None
            extra = {"gold_coverage": coverage, **self._overlap(parts, out), "setting": setting}
            write_results(out, untimed(lines), extra, examples)
        timed = [each for each in seconds if each is not None]
        return {"questions": len(examples), "seconds_per_question": fmean(timed) if timed else None}
