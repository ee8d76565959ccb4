"""The Questioner's actions as text. Only what the model generated is ever parsed."""

import re
from collections.abc import Sequence

from imrag.protocols import Action
from imrag.types import Transition

ANSWER_NOW = "answer now"

_ACTION = re.compile(
    r"(?:thought:\s*(?P<thought>.*?)\s*)?(?:search:\s*(?P<query>.*\w.*)|answer now\W*)", re.IGNORECASE | re.DOTALL
)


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
