"""The Questioner and the Answerer on an OpenAI-compatible server."""

import re
from collections.abc import Callable, Sequence
from functools import partial

from imrag.models.chat import Chat
from imrag.models.prompts import Show
from imrag.reasoner.actions import Action, parse
from imrag.reasoner.prompted import first_step, instructed_prompt
from imrag.reasoner.prompts import answerer_prompt
from imrag.types import Monologue

_LABEL = re.compile(r"\A\W*(short )?answer:", re.IGNORECASE)


def _write(
    chat: Chat, render: Callable[[Monologue, Show], str], monologues: Sequence[Monologue], temperature: float = 0.0
) -> list[str]:
    replies = chat.replies([(partial(render, m), m.evidence) for m in monologues], temperature)
    for monologue, reply in zip(monologues, replies, strict=True):
        monologue.usage.count(reply.read, reply.written, trimmed=reply.trimmed)
    return [reply.text for reply in replies]


class ServedQuestioner(Chat):
    def act(self, monologues: Sequence[Monologue], temperature: float = 0.0) -> list[Action]:
        texts = _write(self, instructed_prompt, monologues, temperature)
        return [parse(first_step(" ".join(_step(text).split()))) for text in texts]


class ServedAnswerer(Chat):
    def answer(self, monologues: Sequence[Monologue]) -> None:
        for monologue, text in zip(monologues, _write(self, _briefly, monologues), strict=True):
            monologue.answer = _LABEL.sub("", text).strip("* \n").partition("\n")[0].strip("* ")


def _step(text: str) -> str:
    """Returns the first line with an action. A chat model likes to explain itself, before and after."""
    return next((line for line in text.splitlines() if parse(first_step(line)).valid), text)


def _briefly(monologue: Monologue, show: Show) -> str:
    return f"Reply with the answer alone: a name, a few words, yes or no.\n{answerer_prompt(monologue, show)}"
