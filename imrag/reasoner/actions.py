"""The Questioner's actions as text. Only what the model generated is ever parsed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from imrag.types import Transition

ANSWER_NOW = "answer now"

_ACTION = re.compile(
    r"(?:thought:\s*(?P<thought>.*?)\s*)?(?:search:\s*(?P<query>.*\w.*)|answer now\W*)", re.IGNORECASE | re.DOTALL
)


@dataclass(frozen=True, kw_only=True)
class Action:
    query: str | None = None
    """It is None for "answer now", and for text that is no action."""
    thought: str = ""
    note: str = ""
    """It is on the passage that the last round kept."""
    followed: int | None = None
    comparison: str | None = None
    valid: bool = True
    transition: Transition | None = None


def search_for(query: str) -> str:
    return f"search: {query}"


def filled(sub_question: str, answers: Sequence[str]) -> str:
    """Puts the first answer in place of `#1`, and so on."""
    return re.sub(r"#(\d)", lambda mark: dict(enumerate(answers, 1)).get(int(mark[1]), mark[0]), sub_question)


def parse(text: str, transition: Transition | None = None) -> Action:
    match = _ACTION.fullmatch(text.strip())
    if match is None:
        return Action(valid=False, transition=transition)
    return Action(query=match["query"], thought=match["thought"] or "", transition=transition)
