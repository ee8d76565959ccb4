"""The two measurements of the Tok-RAG paper, and the method's cost. Its passages are chosen with the labels."""

import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any, cast

from imrag.data.profiles import contains_phrase
from imrag.evaluation.official import best_answer_scores
from imrag.protocols import Answering
from imrag.reasoner.answerer import Answerer
from imrag.runtime.chunks import in_chunks
from imrag.runtime.files import write_jsonl
from imrag.stage import Parts
from imrag.types import Example

from .arbitration import Arbiter, Rule
from .tables import CLOSED_BOOK, PLAIN_RAG, study_tables
from .trials import Trial, Trials, closed_book
from .two_streams import TwoStreams


@dataclass(frozen=True, kw_only=True)
class Study(Trials):
    rules: list[Rule]

    def run(self, parts: Parts, out: Path, work: Path) -> dict[str, Any]:
        examples = getattr(parts.data, self.split)
        rows = list(in_chunks(examples, partial(self._rows, parts), size=self.chunk_size, folder=work, label="Study"))
        write_jsonl(out / "study.jsonl", rows)
        return {"questions": len(examples), "tables": list(map(asdict, study_tables(rows)))}

    def _rows(self, parts: Parts, examples: Sequence[Example]) -> list[dict[str, Any]]:
        """The readers take turns on each chunk, so that a busy machine slows them alike."""
        agent, answerer = cast(Arbiter, parts.agent()), cast(Answerer, parts.answerer)
        # An answer from the disk would take no time.
        answerer.remembers = False
        closed, mixes = closed_book(examples), self.mixes(parts, examples)
        trials = [trial for mix in mixes for trial in mix]
        rows = _answers(CLOSED_BOOK, answerer, closed) + _answers(PLAIN_RAG, answerer, trials)
        for rule in self.rules:
            arbiter = Arbiter(rule=rule, layer_threshold=agent.layer_threshold, normalise=agent.normalise)
            rows += _answers(rule, TwoStreams(answerer, arbiter), trials)
        one_each = [mix[number % len(mix)] for number, mix in enumerate(mixes)]
        return rows + _disputes(answerer, agent, one_each)


def _answers(name: str, reader: Answering, trials: Sequence[Trial]) -> list[dict[str, Any]]:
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
            "contains": any(
                contains_phrase(m.answer or "", gold) for gold in (trial.labels.answer, *trial.labels.aliases)
            ),
            "f1": best_answer_scores(m.answer or "", trial.labels).f1,
            "tokens": m.usage.generated_tokens,
            "seconds": seconds,
        }
        for trial, m in zip(trials, monologues, strict=True)
    ]


def _disputes(answerer: Answerer, arbiter: Arbiter, trials: Sequence[Trial]) -> list[dict[str, Any]]:
    """Both streams follow the gold answer and a supporting sentence. Each token that just one predicts gets a row."""
    trials = [trial for trial in trials if trial.passages]
    scripts = [answerer.target(t.script) for t in trials]
    drafts = TwoStreams(answerer, arbiter).write([trial.monologue() for trial in trials], scripts)
    rows, rules = [], dict.fromkeys([arbiter.rule, "confidence"])
    for trial, script, draft in zip(trials, scripts, drafts, strict=True):
        # The last token only marks where the script was cut.
        for dispute in (dispute for dispute in draft.disputes if dispute.position < len(script) - 1):
            right = answerer.language_model.tokenizer.piece(script[dispute.position])
            if (dispute.rag == right) != (dispute.llm == right):
                about = {"id": trial.question.id, "negatives": trial.share, "rag_is_right": dispute.rag == right}
                rows.append(about | asdict(dispute) | {"margins": {rule: dispute.margin(rule) for rule in rules}})
    return rows
