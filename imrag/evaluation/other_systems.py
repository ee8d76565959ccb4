"""Reads what other systems wrote as monologues: FlashRAG's output, and Search-R1's trajectories."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from imrag.data.records import as_text, errors_at
from imrag.data.text import words
from imrag.errors import DataError
from imrag.formats.files import read_rows
from imrag.formats.json_rows import json_rows
from imrag.models.thinking import split_thinking
from imrag.reasoner.search_r1_tags import read_action
from imrag.types import Hit, Monologue, Passage, Question, Round, StopReason

_TRAJECTORY_KEYS = ("trajectory", "response", "output", "sequences_str", "solution_str")
_INFORMATION = re.compile(r"<information>(.*?)</information>", re.DOTALL)
_DOCUMENT = re.compile(r"Doc \d+ ?\(Title: (\"[^\n]*?\"|[^\n]*?)\) ?(.*?)(?=\nDoc \d+ ?\(Title: |\Z)", re.DOTALL)


def is_foreign(path: Path) -> bool:
    _, row = next(read_rows(path, json_rows), (None, None))
    return isinstance(row, dict) and not row.keys().isdisjoint(_TRAJECTORY_KEYS)


def read_monologues(path: Path, questions: Iterable[Question]) -> list[Monologue]:
    """Returns those on `questions`. They are matched by their text, since toolkits number questions anew."""
    by_text: dict[tuple[str, ...], list[Question]] = {}
    for known in dict.fromkeys(questions):
        by_text.setdefault(tuple(words(known.text)), []).append(known)
    found: dict[Question, Monologue] = {}
    for location, row in read_rows(path, json_rows):
        with errors_at(location):
            if not isinstance(row, dict):
                raise ValueError("expected an object")
            read = _flashrag(row) if isinstance(row.get("output"), dict) else _search_r1(row)
        same = by_text.get(tuple(words(read.question.text)), [])
        question = next((other for other in same if other not in found), None)
        if same and question is None:
            raise DataError(f"{location}: this question has an earlier row too; keep one sample of each")
        if question is not None:
            read.question, found[question] = question, read
    if not found:
        raise DataError(f"{path}: none of its questions is among those that it is compared on")
    return list(found.values())


def _round(query: str, passages: Iterable[Passage], thought: str = "") -> Round:
    hits = tuple(Hit(passage=passage, score=-float(rank)) for rank, passage in enumerate(passages))
    return Round(query=query, thought=thought, candidates=hits, kept=tuple(hit.passage for hit in hits))


def _passage(title: str, text: str) -> Passage:
    title = title.strip()
    return Passage(title=title[1:-1] if title[:1] == title[-1:] == '"' else title, sentences=(text.strip(),))


def _flashrag(row: dict[str, Any]) -> Monologue:
    """Its iterative pipelines keep each round under a key of its own, and its reasoning ones under a number."""
    output, text = row["output"], as_text(row.get("question"), "question")
    if "pred" not in output:
        raise ValueError("'output' has no 'pred'")
    searches = [(text, found) for key, found in output.items() if key.startswith("retrieval_result_iter")]
    if isinstance(numbered := output.get("retrieval_results"), dict):
        searches = [(step.get("query", text), step.get("docs")) for step in numbered.values() if isinstance(step, dict)]
    searches = searches or [(text, output.get("retrieval_result"))]
    rounds = [
        _round(as_text(query, "query"), map(_document, found)) for query, found in searches if isinstance(found, list)
    ]
    answer = as_text(output["pred"] if output["pred"] is not None else "", "pred")
    return Monologue(question=Question(id="", text=text), rounds=rounds, answer=answer, stop=StopReason.ANSWERED)


def _document(document: Any) -> Passage:
    title, _, text = as_text(
        document.get("contents") if isinstance(document, dict) else document, "contents"
    ).partition("\n")
    return _passage(title, text)


def _search_r1(row: dict[str, Any]) -> Monologue:
    written = as_text(next((row[key] for key in _TRAJECTORY_KEYS if key in row), None), "trajectory")
    asked = row.get("question") or row.get("input") or row.get("prompt")
    asked = asked or (written if "Question:" in written else None)
    if isinstance(asked, list) and asked and isinstance(asked[-1], dict):
        asked = asked[-1].get("content")
    question = re.split(r"\n|<\|", as_text(asked, "question").split("Question:", 1)[-1].strip())[0]
    if re.search(r"Question:", written.partition("Doc 1")[0]) and question in written:
        # The prompt is part of it, and holds an example of each tag.
        written = written.partition(question)[2]
    monologue = Monologue(question=Question(id="", text=question), answer="", stop=StopReason.INVALID_ACTION)
    pieces = _INFORMATION.split(written)
    for turn, information in zip(pieces[::2], [*pieces[1::2], ""], strict=True):
        thought, said = split_thinking(turn)
        action = read_action(said, cut=True)
        if action.answer is not None:
            monologue.answer, monologue.stop = action.answer, StopReason.ANSWERED
        elif action.query is not None:
            passages = [_passage(title, text) for title, text in _DOCUMENT.findall(information)]
            monologue.rounds.append(_round(action.query, passages, thought))
    return monologue
