"""Shows a search on the terminal as it unfolds, and then its answer."""

import textwrap
from collections.abc import Callable

from imrag.assistant.answer import Answer
from imrag.reporting.report import plain_console
from imrag.runtime.terminal import printable
from imrag.types import Round


def show_answer(ask: Callable[..., Answer]) -> Answer:
    """`ask` takes `on_round`."""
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

    answer = ask(on_round=show)
    for round_ in () if shown else answer.monologue.rounds:
        show(round_)
    for line in _conclusion(answer):
        say(line)
    return answer


def _brief(text: str) -> str:
    return textwrap.wrap(text, 140)[0] + " ..." if len(text) > 140 else text


def _conclusion(answer: Answer) -> list[str]:
    lines = [""]
    if not answer.found:
        lines += filter(None, [answer.reply, answer.verdict, "What they do say:" * bool(answer.citations)])
    elif answer.text is not None:
        lines += filter(None, [f"Answer: {answer.reply}", answer.verdict])
    for group in answer.by_number():
        lines += [f"[{group[0].number}] {group[0].source}", *(f"    {citation.sentence}" for citation in group)]
    return lines
