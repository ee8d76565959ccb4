"""`imrag ask` answers one question, or holds a conversation."""

import json
import re
import sys
from collections.abc import Iterator, Sequence
from functools import cache, partial
from itertools import pairwise

from omegaconf import DictConfig

from imrag.assistant import Answer
from imrag.assistant.asking import checked_question
from imrag.assistant.building import assistant_of, parts_for_questions
from imrag.errors import ConfigError, DataError
from imrag.loading.compose import resolved
from imrag.loading.overrides import FLAGS_WITH_A_VALUE, names_a_file
from imrag.loading.parts import GROUPS, HARDWARE
from imrag.reporting.answers import show_answer
from imrag.runtime import progress

from ..runner.launch import launch

_OVERRIDE = re.compile(r"[+~]*([A-Za-z_]\w*)[\w.@/]*=|~\w\S*$")
_KEYS = (*GROUPS, "check", "vision", "run", "index", "checkpoint", "trust_run", "cache", "seed", "within", *HARDWARE)


def main(arguments: Sequence[str]) -> None:
    """The question is positional, since Hydra's grammar rejects commas and quotes."""
    rest = [argument for argument in arguments if argument not in ("--json", "--")]
    marked = [argument for before, argument in pairwise(arguments) if before == "--"]
    place = _place_of_question(rest, marked)
    question = None if place is None else rest.pop(place)
    # It may be repeated, which an override may not.
    within = [argument.partition("=")[2] for argument in rest if argument.startswith("within=")]
    rest = [argument for argument in rest if not argument.startswith("within=")]
    launch("ask", lambda composed: _ask(question, within, composed, as_json="--json" in arguments), rest)


def _place_of_question(arguments: Sequence[str], marked: Sequence[str]) -> int | None:
    """Finds the one argument that is no flag or override, or else the one that reads most like a question."""
    free = {n: text for n, text in enumerate(arguments) if not (n and arguments[n - 1] in FLAGS_WITH_A_VALUE)}
    plain = [n for n, text in free.items() if not _OVERRIDE.match(text) and not re.fullmatch(r"-[\w-]+(=.*)?", text)]
    if len(plain) > 1:
        raise ConfigError(f"imrag ask takes one question, in quotes; found '{free[plain[0]]}' and '{free[plain[1]]}'")
    if plain:
        return plain[0]
    signs = {n: (text in marked, *_signs_of_a_question(text)) for n, text in free.items()}
    return max((n for n in signs if any(signs[n])), key=signs.__getitem__, default=None)


def _signs_of_a_question(text: str) -> tuple[bool, ...]:
    """Weighs "E=mc2 is whose?" or "seed=1 means what?" against "index=my notes". The strongest sign comes first."""
    key, value = _OVERRIDE.match(text), text.partition("=")[2]
    is_value = re.fullmatch(r"'.*'|\".*\"|\[.*\]|\{.*\}", value) or names_a_file(value) or text.startswith("within=")
    unknown = key is not None and key[1] not in _KEYS
    return not is_value and text.rstrip().endswith(("?", "\uff1f", "\u061f")), unknown, not is_value and " " in text


def _ask(question: str | None, within: Sequence[str], composed: DictConfig, *, as_json: bool) -> None:
    config = resolved(composed, also=["vision"])
    given = None if question is None else [checked_question(question)]
    parts = parts_for_questions(config)
    assistant = cache(lambda: assistant_of(parts))
    history: list[Answer] = []
    for text in given or _conversation():
        ask = partial(assistant().ask, text, history=history, within=within)
        answer = ask() if as_json else show_answer(ask)
        if as_json:
            print(json.dumps(answer.to_dict(), indent=1 if given else None), flush=True)
        history.append(answer)
    if not history and not sys.stdin.isatty():
        raise ConfigError('ask something first: imrag ask "QUESTION" index=DIR')


def _conversation() -> Iterator[str]:
    """Yields a question for each line of standard input. A bad line does not end the conversation."""
    if sys.stdin.isatty():
        progress.note("Ask a question, then follow it up. Ctrl-D ends the conversation.")
    while True:
        if sys.stdin.isatty():
            print("\n> ", end="", file=sys.stderr, flush=True)
        if not (line := sys.stdin.readline()):
            return
        try:
            if line.strip():
                yield checked_question(line)
        except DataError as error:
            progress.warn(str(error))
