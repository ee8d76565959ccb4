"""Puts a person's questions to an agent, and checks and cites its answers."""

import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike, fspath
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any, Protocol

from imrag.assistant.answer import Answer, Citation, source_of
from imrag.assistant.explanations import explained
from imrag.assistant.follow_ups import Turn, standalone
from imrag.assistant.rivals import rivals
from imrag.assistant.wording import in_sentences
from imrag.data.profiles import contains_phrase
from imrag.data.records import as_text
from imrag.errors import DataError, ImragError
from imrag.formats.text import decoding
from imrag.index.places import lines_of, sheet_of
from imrag.models.generator import TextGenerator
from imrag.protocols import Agent
from imrag.reasoner.citations import needed_sentences
from imrag.retrieval.rounds import watching
from imrag.types import NOT_FOUND, Monologue, Origin, Passage, Question, Round

if TYPE_CHECKING:
    from imrag.reasoner.check import Verdict

LONGEST_QUESTION = 2000
"""This counts characters. A question is never trimmed, and a model's memory grows with the square of its prompt."""
_TURNS = 8

History = Sequence[Answer | Mapping[str, object] | tuple[str, str]]
Paths = str | PathLike[str] | Sequence[str | PathLike[str]]


class Pictures(Protocol):
    def __call__(self, monologue: Monologue, *, settled: bool) -> Monologue | None:
        """Returns the monologue with a round that kept pictures, and a new answer. None leaves the answer as it is."""


class AbandonedError(ImragError):
    """Nobody waits for the answer any more."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Request:
    question: str
    history: tuple[Turn, ...]
    within: tuple[PurePosixPath, ...]
    on_round: Callable[[Round], None] | None
    abandoned: threading.Event = field(default_factory=threading.Event)


@dataclass(frozen=True, kw_only=True)
class _Filtered(Question):
    within: tuple[PurePosixPath, ...]

    def admits(self, passage: Passage) -> bool:
        return self._origin(passage) is not None

    def placed(self, passage: Passage) -> Passage:
        return replace(passage, origin=self._origin(passage))

    def _origin(self, passage: Passage) -> Origin | None:
        origins = () if passage.origin is None else (passage.origin, *passage.origin.also)
        return next((one for one in origins if any(map(PurePosixPath(one.file).is_relative_to, self.within))), None)


def checked_question(text: object, name: str = "the question") -> str:
    if not isinstance(text, str) or not text.strip():
        raise DataError(f"{name} is empty" if isinstance(text, str) else f"{name} must be text")
    if len(text) > LONGEST_QUESTION:
        raise DataError(f"{name} has {len(text):,} characters, and the limit is {LONGEST_QUESTION:,}")
    return as_text(text, "question").strip()


def request_for(
    question: str, history: History = (), within: Paths = (), on_round: Callable[[Round], None] | None = None
) -> Request:
    paths = [within] if isinstance(within, str | PathLike) else within
    return Request(
        question=checked_question(question),
        history=tuple(_turn(turn, f"history[{place}]") for place, turn in list(enumerate(history))[-_TURNS:]),
        within=tuple(PurePosixPath(fspath(path).replace("\\", "/")) for path in paths),
        on_round=on_round,
    )


def _turn(turn: object, name: str) -> Turn:
    match turn := turn.to_dict() if isinstance(turn, Answer) else turn:
        case {"question": question, "found": False}:
            answer = None
        case {"question": question, "answer": str() | None as answer} | (question, str() | None as answer):
            pass
        case _:
            raise DataError(f"{name} must be an earlier answer, or a question with its answer")
    more: Mapping[str, Any] = turn if isinstance(turn, Mapping) else {}
    notes = [round_.get("note") for round_ in more.get("rounds") or () if isinstance(round_, Mapping)]
    whole = more.get("standalone")
    return Turn(
        checked_question(whole[:LONGEST_QUESTION] if isinstance(whole, str) else question, f"the question of {name}"),
        as_text(answer or "", name),
        tuple(as_text(note, name) for note in notes if isinstance(note, str) and note not in ("", NOT_FOUND)),
        stands_alone=isinstance(whole, str),
    )


def _check_within(paths: Sequence[PurePosixPath], files: Collection[str]) -> None:
    for path in paths:
        if not any(PurePosixPath(file).is_relative_to(path) for file in files):
            example = next(iter(files), None)
            hint = f"paths start inside the indexed folder, as {example} does" if example else "it names no files"
            raise DataError(f"within: the index has no file or folder {path}; {hint}")


class Assistant:
    def __init__(
        self,
        agent: Agent,
        check: "Callable[[Sequence[Monologue]], list[Verdict]] | None",
        files: Collection[str] | None = None,
        source: Path | None = None,
        pictures: Pictures | None = None,
        encoding: str | None = None,
    ) -> None:
        """`files` are the index's, and `source` is what it was built from, where they are known."""
        self._agent, self._check, self._files, self._source = agent, check, files, source
        self._pictures, self._encoding = pictures, encoding
        self._answerer = answerer = getattr(agent, "answerer", None)
        generator = answerer if isinstance(answerer, TextGenerator) else None
        self._served = generator if generator and generator.url else None
        self._resolver = getattr(check, "verifier", generator)
        # Roles that share a base switch its adapter.
        self._turn = threading.RLock()

    def ask(
        self,
        question: str,
        *,
        on_round: Callable[[Round], None] | None = None,
        history: History = (),
        within: Paths = (),
    ) -> Answer:
        """`on_round` is shown each search as it is played. Threads take turns."""
        return self.answer([request_for(question, history, within, on_round)])[0]

    def answer(self, requests: Sequence[Request]) -> list[Answer]:
        """The requests share each batch of the models."""
        watchers = {str(number): request.on_round for number, request in enumerate(requests, 1)}

        def stop_if_abandoned() -> None:
            if all(request.abandoned.is_set() for request in requests):
                raise AbandonedError("The server stopped before it had answered.")

        def show(question: Question, round_: Round) -> None:
            stop_if_abandoned()
            if watcher := watchers.get(question.id):
                watcher(round_)

        with self._turn, decoding(self._encoding):
            stop_if_abandoned()
            questions = [self._question(*pair) for pair in zip(watchers, requests, strict=True)]
            with watching(show):
                monologues = self._agent.run(questions)
            stop_if_abandoned()
            judged = zip(requests, self._checked(monologues), strict=True)
            answers = [_answer(request, *pair, self._source) for request, pair in judged]
            seen = [self._from_pictures(*pair) for pair in zip(requests, answers, strict=True)]
            worded = iter(self._worded([answer for answer, other in zip(answers, seen, strict=True) if other is None]))
            return [other or next(worded) for other in seen]

    def _checked(self, monologues: Sequence[Monologue]) -> "list[tuple[Monologue, Verdict | None]]":
        """An unsupported answer competes with one from the last search, and the check chooses."""
        judged = self._judged(dict(enumerate(monologues)))
        doubted = {n: monologues[n] for n, (_, verdict) in judged.items() if verdict and not verdict.supported}
        for n, rival in self._judged(rivals(doubted, self._answerer)).items():
            judged[n] = max(judged[n], rival, key=lambda pair: pair[1].support if pair[1] else 0.0)
        return [*judged.values()]

    def _judged(self, monologues: dict[int, Monologue]) -> "dict[int, tuple[Monologue, Verdict | None]]":
        # A served Answerer words its own reply, at the end.
        whole = [monologue if self._served else explained(monologue) for monologue in monologues.values()]
        is_checked = whole and all(monologue.answer is not None for monologue in whole)
        verdicts = self._check(whole) if self._check and is_checked else [None] * len(whole)
        return dict(zip(monologues, zip(whole, verdicts, strict=True), strict=True))

    def _from_pictures(self, request: Request, answer: Answer) -> Answer | None:
        """The check reads only text, so it gives no verdict on this answer."""
        if self._pictures is None or answer.text is None:
            return None
        if (monologue := self._pictures(answer.monologue, settled=bool(answer.supported))) is None:
            return None
        if request.on_round is not None:
            request.on_round(monologue.rounds[-1])
        return replace(_answer(request, monologue, None, self._source), from_picture=True)

    def _question(self, id_: str, request: Request) -> Question:
        if self._files is not None:
            _check_within(request.within, self._files)
        text = standalone(request.question, request.history, self._resolver)
        return _Filtered(id=id_, text=text, within=request.within) if request.within else Question(id=id_, text=text)

    def _worded(self, answers: list[Answer]) -> list[Answer]:
        return in_sentences(self._served, answers) if self._served else answers


def _without_idle_notes(monologue: Monologue) -> Monologue:
    """The agent may search on after a note has given the answer. What it notes then is not worth a citation."""
    rounds, answer = monologue.rounds, monologue.answer or ""
    end = next((n for n, round_ in enumerate(rounds, 1) if contains_phrase(answer, round_.note)), len(rounds))
    return replace(monologue, rounds=rounds[:end], chosen=tuple(monologue.evidence))


def _answer(request: Request, monologue: Monologue, verdict: "Verdict | None", source: Path | None) -> Answer:
    cited: dict[Passage, list[int]] = {}
    for passage, number in needed_sentences(_without_idle_notes(monologue)):
        cited.setdefault(passage, []).append(number)
    citations = tuple(
        Citation(
            sentence=passage.sentences[number].strip(),
            relevance=None if verdict is None else verdict.relevance.get(passage),
            number=place,
            passage=passage.text,
            line=line,
            sheet=sheet_of(passage),
            **source_of(passage),
        )
        for place, (passage, numbers) in enumerate(cited.items(), 1)
        for number, line in zip(numbers, lines_of(passage, numbers, source), strict=True)
    )
    has_nothing = monologue.answer == "" or (monologue.rounds and not monologue.evidence)
    return Answer(
        question=request.question,
        text=(verdict and verdict.answer) or monologue.answer,
        found=not has_nothing and (verdict is None or verdict.found),
        cut=monologue.answer_cut,
        citations=citations,
        support=None if verdict is None else verdict.support,
        supported=None if verdict is None else verdict.supported,
        monologue=monologue,
    )
