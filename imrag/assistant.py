"""An agent that is ready for questions: what `imrag.load` returns, and what `ask` and `serve` use."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

from imrag.data.records import as_text
from imrag.errors import DataError
from imrag.protocols import Agent
from imrag.reasoner.citations import cited_sentences
from imrag.retrieval.rounds import watching
from imrag.types import Monologue, Passage, Question, Round

if TYPE_CHECKING:
    from imrag.reasoner.check import Verdict

LONGEST_QUESTION = 2000
"""This counts characters. A question is never trimmed, and a model's memory grows with the square of its prompt."""


@dataclass(frozen=True, kw_only=True)
class Citation:
    sentence: str
    title: str
    file: str | None
    page: int | None
    relevance: float | None
    """If the answer was checked, this says from 0 to 1 how relevant the passage is to the question."""


@dataclass(frozen=True, kw_only=True)
class Answer:
    text: str | None
    """It is None for an agent without an Answerer."""
    citations: tuple[Citation, ...]
    support: float | None
    supported: bool | None
    monologue: Monologue

    def to_dict(self) -> dict[str, Any]:
        """Returns what `imrag ask --json` prints."""
        rounds = [
            {"thought": r.thought, "query": r.query, "kept": [{"text": p.text, **_source(p)} for p in r.kept]}
            | ({"note": r.note} if r.note else {})
            for r in self.monologue.rounds
        ]
        return {
            "question": self.monologue.question.text,
            "answer": self.text,
            "support": self.support,
            "supported": self.supported,
            "citations": list(map(asdict, self.citations)),
            "rounds": rounds,
            "stop": self.monologue.stop,
        }


def checked_question(text: str) -> str:
    if not isinstance(text, str) or not text.strip():
        raise DataError("the question is empty" if isinstance(text, str) else "the question must be text")
    if len(text) > LONGEST_QUESTION:
        raise DataError(f"the question has {len(text):,} characters, and the limit is {LONGEST_QUESTION:,}")
    return as_text(text, "question").strip()


class Assistant:
    def __init__(self, agent: Agent, check: "Callable[[Sequence[Monologue]], list[Verdict]] | None") -> None:
        self._agent, self._check = agent, check
        # Roles that share a base switch its adapter.
        self._turn = threading.RLock()

    def ask(self, question: str, *, on_round: Callable[[Round], None] | None = None) -> Answer:
        """`on_round` is shown each search as it is played. Threads take turns."""
        asked = Question(id="asked", text=checked_question(question))
        with self._turn:
            with watching(on_round):
                (monologue,) = self._agent.run([asked])
            verdict = self._check([monologue])[0] if self._check and monologue.answer is not None else None
            citations = tuple(
                Citation(
                    sentence=passage.sentences[number].strip(),
                    relevance=None if verdict is None else verdict.relevance.get(passage),
                    **_source(passage),
                )
                for passage, number in cited_sentences(monologue)
            )
        support, supported = (None, None) if verdict is None else (verdict.support, verdict.supported)
        return Answer(
            text=monologue.answer, citations=citations, support=support, supported=supported, monologue=monologue
        )


def _source(passage: Passage) -> dict[str, Any]:
    origin = passage.whole.origin
    return {"title": passage.heading, "file": origin and origin.file, "page": origin and origin.page}
