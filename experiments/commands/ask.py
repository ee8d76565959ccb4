"""`imrag ask` answers one question, and shows the search as it unfolds."""

import json
import re
import textwrap
from collections.abc import Sequence
from itertools import groupby, pairwise

from omegaconf import DictConfig

from imrag.assistant import Answer, checked_question
from imrag.errors import ConfigError
from imrag.reporting.report import plain_console
from imrag.runtime.terminal import printable
from imrag.types import Origin, Round

from ..runner.assistants import assistant_of, parts_for_questions
from ..runner.compose import resolved
from ..runner.launch import launch
from ..runner.overrides import FLAGS_WITH_A_VALUE, names_a_file
from ..runner.parts import GROUPS, HARDWARE

_OVERRIDE = re.compile(r"[+~]*([A-Za-z_]\w*)[\w.@/]*=|~\w\S*$")
_KEYS = (*GROUPS, "check", "run", "index", "checkpoint", "trust_run", "cache", "seed", *HARDWARE)


def main(arguments: Sequence[str]) -> None:
    """The question is positional, since Hydra's grammar rejects commas and quotes."""
    rest = [argument for argument in arguments if argument not in ("--json", "--")]
    marked = [argument for before, argument in pairwise(arguments) if before == "--"]
    place = _place_of_question(rest, marked)
    question = None if place is None else rest.pop(place)
    launch("ask", lambda composed: _ask(question, composed, as_json="--json" in arguments), rest)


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
    is_value = re.fullmatch(r"'.*'|\".*\"|\[.*\]|\{.*\}", value) or names_a_file(value)
    unknown = key is not None and key[1] not in _KEYS
    return not is_value and text.rstrip().endswith(("?", "\uff1f", "\u061f")), unknown, not is_value and " " in text


def _ask(question: str | None, composed: DictConfig, *, as_json: bool) -> None:
    if question is None:
        raise ConfigError('ask something first: imrag ask "QUESTION" index=DIR')
    question = checked_question(question)
    config = resolved(composed)
    if config["precision"] == "auto":
        # One question does not repay the time that quantising takes.
        config["precision"] = None
    assistant = assistant_of(parts_for_questions(config))
    if as_json:
        print(json.dumps(assistant.ask(question).to_dict(), indent=1))
        return
    console, shown = plain_console(), []

    def say(line: str) -> None:
        console.print(printable(line), soft_wrap=True)

    def show(round_: Round) -> None:
        shown.append(round_)
        say(f"Round {len(shown)} searches: {_brief(round_.query)}")
        for passage in round_.kept:
            say(f"  finds {f'[{passage.whole.origin}] ' if passage.whole.origin else ''}{_brief(str(passage))}")
        if not round_.kept:
            say("  finds nothing")

    answer = assistant.ask(question, on_round=show)
    for round_ in () if shown else answer.monologue.rounds:
        show(round_)
    for line in _conclusion(answer):
        say(line)


def _brief(text: str) -> str:
    return textwrap.wrap(text, 140)[0] + " ..." if len(text) > 140 else text


def _conclusion(answer: Answer) -> list[str]:
    lines = [""] if answer.text is None else ["", f"Answer: {answer.text}"]
    if answer.supported is not None:
        verdict = "supports" if answer.supported else "does NOT support"
        lines.append(f"The evidence {verdict} this answer (support {answer.support:.2f}).")
    sources = groupby(answer.citations, key=lambda c: c.title if c.file is None else Origin(file=c.file, page=c.page))
    for number, (source, citations) in enumerate(sources, 1):
        lines += [f"[{number}] {source}", *(f"    {citation.sentence}" for citation in citations)]
    return lines
