"""The two measurements of the Tok-RAG paper, and the method's cost. Its passages are chosen with the labels."""

import random
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Literal, cast

from pydantic import PositiveInt

from imrag.data.profiles import holds
from imrag.data.splits import fingerprint
from imrag.errors import ConfigError, DataError
from imrag.evaluation.official import best_answer_scores
from imrag.protocols import Answering, Search
from imrag.reasoner.answerer import Answerer
from imrag.runtime.chunks import in_chunks
from imrag.runtime.files import write_jsonl
from imrag.runtime.ranges import Fraction
from imrag.stage import Parts
from imrag.types import Example, Hit, Labels, Monologue, Passage, Question

from .arbitration import Arbiter, Rule
from .tables import CLOSED_BOOK, PLAIN_RAG, study_tables
from .two_streams import TwoStreams

_DEPTH = 30


@dataclass(frozen=True, kw_only=True)
class _Trial:
    question: Question
    labels: Labels
    share: float | None
    """This share of the passages are hard negatives. None stands for no passages."""
    passages: tuple[Passage, ...] = ()

    def monologue(self) -> Monologue:
        return Monologue(question=self.question, chosen=self.passages)


@dataclass(frozen=True, kw_only=True)
class Study:
    trains: ClassVar[None] = None

    negatives: list[Fraction]
    rules: list[Rule]
    split: Literal["eval", "validation"] = "eval"
    chunk_size: PositiveInt = 32

    def prepare(self, parts: Parts) -> dict[str, Any] | None:
        if not isinstance(parts.agent(), Arbiter) or not isinstance(parts.answerer, Answerer):
            raise ConfigError("the study needs agent=tok_rag and an Answerer")
        examples = getattr(parts.data, self.split)
        if not examples or not self.negatives:
            raise ConfigError("the study needs questions, and a share in stages.study.negatives")
        if bare := [example for example in examples if not (example.labels and example.labels.gold)]:
            raise DataError(f"the study needs the text of gold passages, and question {bare[0].question.id} has none")
        groups = {group: parts.config[group] for group in ("agent", "answerer", "retriever")}
        return groups | {"corpus": parts.corpus.hash, "eval": fingerprint(examples)}

    def run(self, parts: Parts, out: Path, work: Path) -> dict[str, Any]:
        examples = getattr(parts.data, self.split)
        rows = list(in_chunks(examples, partial(self._rows, parts), size=self.chunk_size, folder=work, label="Study"))
        write_jsonl(out / "study.jsonl", rows)
        return {"questions": len(examples), "tables": list(map(asdict, study_tables(rows)))}

    def _rows(self, parts: Parts, examples: Sequence[Example]) -> list[dict[str, Any]]:
        """The readers take turns on each chunk, so that a busy machine slows them alike."""
        agent, answerer = cast(Arbiter, parts.agent()), cast(Answerer, parts.answerer)
        found = parts.retriever.retrieve([Search(query=e.question.text, question=e.question) for e in examples], _DEPTH)
        closed = [_Trial(question=e.question, labels=e.labels, share=None) for e in examples if e.labels]
        mixes = [
            [_mixed(trial, hits, share, parts.seed) for share in self.negatives]
            for trial, hits in zip(closed, found, strict=True)
        ]
        trials = [trial for mix in mixes for trial in mix]
        rows = _answers(CLOSED_BOOK, answerer, closed) + _answers(PLAIN_RAG, answerer, trials)
        for rule in self.rules:
            arbiter = Arbiter(rule=rule, layer_threshold=agent.layer_threshold, normalise=agent.normalise)
            rows += _answers(rule, TwoStreams(answerer, arbiter), trials)
        one_each = [mix[number % len(mix)] for number, mix in enumerate(mixes)]
        return rows + _disputes(answerer, agent, one_each)


def _mixed(trial: _Trial, hits: Sequence[Hit], share: float, seed: int) -> _Trial:
    """Returns the gold passages, shuffled, with a share of them swapped for the best hits that lack the answer."""
    labels, rng = trial.labels, random.Random(f"{seed} {trial.question.id}")
    spoils = labels.answer.lower() not in ("yes", "no") and not holds(trial.question.text, labels.answer)
    wrong = [
        hit.passage
        for hit in hits
        if labels.key(hit.passage) not in labels.keys and not (spoils and holds(str(hit.passage), labels.answer))
    ]
    count = round(share * len(labels.gold))
    passages = [*rng.sample(labels.gold, len(labels.gold))[count:], *wrong[:count]]
    return replace(trial, share=share, passages=tuple(rng.sample(passages, len(passages))))


def _answers(name: str, reader: Answering, trials: Sequence[_Trial]) -> list[dict[str, Any]]:
    monologues = [trial.monologue() for trial in trials]
    started = time.perf_counter()
    reader.answer(monologues)
    seconds = (time.perf_counter() - started) / len(trials)
    return [
        {
            "id": trial.question.id,
            "reader": name,
            "negatives": trial.share,
            "answer": m.answer,
            "contains": any(holds(m.answer or "", gold) for gold in (trial.labels.answer, *trial.labels.aliases)),
            "f1": best_answer_scores(m.answer or "", trial.labels).f1,
            "tokens": m.usage.generated_tokens,
            "seconds": seconds,
        }
        for trial, m in zip(trials, monologues, strict=True)
    ]


def _disputes(answerer: Answerer, arbiter: Arbiter, trials: Sequence[_Trial]) -> list[dict[str, Any]]:
    """Both streams follow the gold answer and a supporting sentence. Each token that just one predicts gets a row."""
    trials = [trial for trial in trials if trial.passages]
    scripts = [answerer.target(f"{t.labels.answer}. {_supporting_sentence(t.labels)}") for t in trials]
    drafts = TwoStreams(answerer, arbiter).write([trial.monologue() for trial in trials], scripts)
    rows = []
    for trial, script, draft in zip(trials, scripts, drafts, strict=True):
        # The last token only marks where the script was cut.
        for dispute in (dispute for dispute in draft.disputes if dispute.position < len(script) - 1):
            right = answerer.model.tokenizer.piece(script[dispute.position])
            if (dispute.rag == right) != (dispute.llm == right):
                about = {"id": trial.question.id, "negatives": trial.share, "rag_is_right": dispute.rag == right}
                rows.append(about | asdict(dispute))
    return rows


def _supporting_sentence(labels: Labels) -> str:
    passage = labels.gold[-1]
    marked = (text for n, text in enumerate(passage.sentences) if (passage.title, n) in labels.supporting_facts)
    return next(marked, passage.text).strip()
