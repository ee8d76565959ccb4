"""Finds a label's answer in a passage, which may word it otherwise."""

import re

from imrag.data.profiles import contains_phrase
from imrag.data.text import terms, words

_WORD = re.compile(r"\w[\w'’–-]*")
_STEM = 4
"""This many first letters make "India" and "Indian" one word."""


def as_shown(answer: str, text: str) -> str | None:
    """Returns the answer in the text's own words. A word from elsewhere would teach the model to invent answers."""
    if contains_phrase(text, answer):
        return answer
    wanted, tokens = {word[:_STEM] for word in words(answer)}, list(_WORD.finditer(text))
    runs: list[list[re.Match[str]]] = [[]]
    for token in tokens:
        if {word[:_STEM] for word in words(token[0])} & wanted:
            runs[-1].append(token)
        elif runs[-1]:
            runs.append([])
    spans = [text[run[0].start() : run[-1].end()] for run in runs if run]
    best = max(spans, key=lambda span: len(set(terms(span))), default="")
    return best if terms(best) and 2 * len(terms(best)) >= len(terms(answer)) else None


def places_of(answer: str, text: str) -> list[tuple[int, int]]:
    """Returns where the answer's words start and end in the text, each time that they stand together."""
    wanted = words(answer)
    found = [(word, token.span()) for token in re.finditer(r"\w+", text) for word in words(token[0])]
    runs = (found[start : start + len(wanted)] for start in range(len(found) if wanted else 0))
    return [(run[0][1][0], run[-1][1][1]) for run in runs if [word for word, _ in run] == wanted]
