"""Runs an agent on questions, and writes the evaluation's files."""

import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any

from imrag.environment import Environment, TextPolicy
from imrag.errors import ConfigError, RunError
from imrag.evaluation.lines import Line, to_line
from imrag.evaluation.records import to_record
from imrag.evaluation.results import FILES, Results, read_results, write_results
from imrag.index.corpus import Corpus
from imrag.protocols import Agent, Policy, RewardMix
from imrag.runtime import progress, ranks
from imrag.runtime.chunks import in_chunks
from imrag.runtime.version import __version__
from imrag.types import Example, Monologue, Question

if TYPE_CHECKING:
    from imrag.reasoner.check import Verdict

CHUNK_SIZE = 128


def evaluate(
    agent: Agent | Policy | Callable[[str], str],
    environment: Environment,
    examples: Sequence[Example] | None = None,
    *,
    out: str | PathLike[str] | None = None,
) -> Results:
    """Scores an agent, a policy or a function from observations to actions, by default on `data.eval`.

    With `out`, the files stay there for `imrag report`.
    """
    examples = environment.data.eval if examples is None else examples
    if not examples:
        raise ConfigError("there are no questions to evaluate on")
    if out is not None and any((Path(out) / name).exists() for name in FILES):
        raise RunError(f"out={out} holds an evaluation already; choose another folder")
    setting = {"agent": getattr(agent, "__name__", type(agent).__name__), "synthetic": environment.data.synthetic}
    player: Any = agent
    if not hasattr(agent, "run"):
        player = _Playing(player if hasattr(agent, "act") else TextPolicy(player), environment)
    with tempfile.TemporaryDirectory() as work:
        folder, corpus = Path(out or work), environment.corpus or Corpus(name="unknown", passages=())
        Evaluation(player, corpus, environment.rewards).write(examples, folder, Path(work), {"setting": setting})
        return read_results(folder)


@dataclass(frozen=True)
class _Playing:
    policy: Policy
    environment: Environment

    def run(self, questions: Sequence[Question]) -> list[Monologue]:
        monologues = self.environment.search(self.policy, self.environment.start(questions))
        self.environment.answer(monologues)
        return monologues


@dataclass(frozen=True)
class Evaluation:
    agent: Agent
    corpus: Corpus
    rewards: RewardMix
    check: "Callable[[Sequence[Monologue]], list[Verdict]] | None" = None
    chunk_size: int = CHUNK_SIZE

    def write(self, examples: Sequence[Example], out: Path, work: Path, extra: dict[str, Any]) -> float | None:
        """Resumes from `work`, and adds `extra` to metrics.json. Returns the seconds for a question."""
        coverage, seconds = self._gold_coverage(examples), []

        def untimed(lines: Iterator[Line]) -> Iterator[Line]:
            """Times stay out of the files, so that those repeat to the byte."""
            for line in lines:
                seconds.append(line.pop("seconds", None))
                yield line

        lines = in_chunks(examples, self._lines, size=self.chunk_size, folder=work, label="Evaluation")
        setting = {
            "corpus": self.corpus.name,
            "corpus_size": self.corpus.size,
            "corpus_hash": self.corpus.hash,
            "ceiling": getattr(self.agent, "ceiling", False),
            "scoring": sorted({"own" if e.labels.own else e.labels.benchmark for e in examples if e.labels}),
            **extra["setting"],
            "versions": {"imrag": __version__} | {name: version(name) for name in ("torch", "transformers", "bm25s")},
            "question_ids": [example.question.id for example in examples],
        }
        if ranks.is_main():
            write_results(out, untimed(lines), {"gold_coverage": coverage, **extra, "setting": setting}, examples)
        timed = [each for each in seconds if each is not None]
        return fmean(timed) if timed else None

    def _gold_coverage(self, examples: Sequence[Example]) -> float | None:
        labelled = [(e.question, e.labels) for e in examples if e.labels is not None and e.labels.keys]
        if not labelled or not self.corpus.passages:
            return None
        coverage = fmean(len(self.corpus.gold(question, labels)) == len(labels.keys) for question, labels in labelled)
        if coverage < 1:
            progress.warn(f"the corpus holds every gold passage for only {coverage:.1%} of the questions")
        return coverage

    def _lines(self, examples: Sequence[Example]) -> list[Line]:
        questions = [example.question for example in examples]
        started = time.perf_counter()
        monologues = self.agent.run(questions)
        each = (time.perf_counter() - started) / len(questions)
        if [monologue.question for monologue in monologues] != questions:
            raise RunError("the agent must return one monologue for each question, in order")
        pairs = zip(monologues, examples, strict=True)
        records = [to_record(*pair, self.rewards, numbered=self.corpus.has_sentences) for pair in pairs]
        if self.check:
            for record, verdict in zip(records, self.check(monologues), strict=True):
                record.support, record.supported = verdict.support, verdict.supported
        return [to_line(record) | {"seconds": each} for record in records]
