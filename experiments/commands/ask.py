"""`imrag ask` answers one question, and shows the search as it unfolds."""

import json
import re
import textwrap
from collections.abc import Sequence
from itertools import groupby

from omegaconf import DictConfig

from imrag.assistant import Answer, checked_question
from imrag.errors import ConfigError
from imrag.reporting.report import plain_console
from imrag.types import Origin, Round

from ..runner.assistants import assistant_of, parts_for_questions
from ..runner.compose import resolved
from ..runner.launch import launch
from ..runner.overrides import FLAGS_WITH_A_VALUE
from ..runner.parts import GROUPS, HARDWARE

_OVERRIDE = re.compile(r"[+~]*([A-Za-z_]\w*)[\w.@/]*=|~\w\S*$")
_KEYS = (*GROUPS, "check", "run", "index", "checkpoint", "trust_run", "cache", "seed", *HARDWARE)
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f]")


def main(arguments: Sequence[str]) -> None:
    """The question is positional, since Hydra's grammar rejects commas and quotes."""
    rest = [argument for argument in arguments if argument not in ("--json", "--")]
    free = [
        place
        for place, argument in enumerate(rest)
        if not re.fullmatch(r"-[\w-]+(=.*)?", argument) and not (place and rest[place - 1] in FLAGS_WITH_A_VALUE)
    ]
    keys = {place: _OVERRIDE.match(rest[place]) for place in free}
    # "E=mc2 is whose formula?" looks like an override, of a key that there is not.
    unknown = [place for place, key in keys.items() if key and key[1] not in _KEYS]
    asked = [place for place, key in keys.items() if not key] or unknown[:1]
    if len(asked) > 1:
        raise ConfigError(f"imrag ask takes one question, in quotes; found '{rest[asked[0]]}' and '{rest[asked[1]]}'")
    question = rest.pop(asked[0]) if asked else None
    launch("ask", lambda composed: _ask(question, composed, as_json="--json" in arguments), rest)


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
        # A document must not be able to steer the terminal.
        console.print(_CONTROL.sub(" ", line), soft_wrap=True)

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
